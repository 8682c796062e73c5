import type { LogPage, Stamp } from '@ragtier/core';
import {
  fingerprint,
  LOG_BOUNDS,
  PAGE_BOUNDS,
  randomId,
  readNote,
  type Sql,
  writeNote,
} from '@ragtier/core/backend';

/** The record at position `p` is the row with id `base + p`, so a new epoch need not wait for a mass delete. */
export interface LogState {
  readonly epoch: number;
  readonly base: number;
  /** The position before the oldest record kept. */
  trimmed: number;
  head: number;
  bytes: number;
}

/** About what a row takes beside its record. */
const ROW_BYTES = 16;
const ROWS_AT_ONCE = 250;

export const logState = (sql: Sql): LogState | undefined => readNote(sql, 'log');

/** The log has bounds of its own, and takes none of the tier's room. */
export function logBytes(sql: Sql): number {
  const state = logState(sql);
  return state ? state.bytes + (state.head - state.trimmed) * ROW_BYTES : 0;
}

/** It covers the record's place too, since a damaged tree can answer with another row. */
const checksumOf = ({ epoch }: LogState, position: number, record: string) =>
  fingerprint(`${epoch} ${position} ${record}`);

/** Gives nothing if the log is missing, or if `known` proves that it was rolled back. */
function soundState(sql: Sql, known: Stamp): LogState | undefined {
  const state = logState(sql);
  return state?.epoch === known.epoch && known.position > state.head ? undefined : state;
}

export function restartLog(sql: Sql): LogState {
  const base = sql.number('SELECT max(id) FROM changes');
  const state = { epoch: randomId(), base, trimmed: 0, head: 0, bytes: 0 };
  writeNote(sql, 'log', state);
  return state;
}

/** Gives nothing if the log must restart. */
export function readPage(sql: Sql, known: Stamp): LogPage | undefined {
  const state = soundState(sql, known);
  if (!state) return undefined;
  const after = Math.max(state.trimmed, known.epoch === state.epoch ? known.position : 0);
  const last = Math.min(state.head, after + PAGE_BOUNDS.records);
  const records: string[] = [];
  for (let position = after + 1, bytes = 0; position <= last; position++) {
    const [[record, checksum] = []] = sql.run(
      'SELECT record, checksum FROM changes WHERE id = ?',
      state.base + position,
    );
    if (typeof record !== 'string' || checksum !== checksumOf(state, position, record)) return undefined;
    bytes += record.length;
    if (bytes > PAGE_BOUNDS.bytes && records.length > 0) break;
    records.push(record);
  }
  return { head: { epoch: state.epoch, position: state.head }, after, records };
}

export function appendRecords(sql: Sql, records: readonly string[], known: Stamp): Stamp {
  const state = soundState(sql, known) ?? restartLog(sql);
  for (const record of records) {
    const position = ++state.head;
    sql.run(
      'REPLACE INTO changes VALUES (?, ?, ?)',
      state.base + position,
      checksumOf(state, position, record),
      record,
    );
    state.bytes += record.length;
  }
  trim(sql, state);
  writeNote(sql, 'log', state);
  return { epoch: state.epoch, position: state.head };
}

function trim(sql: Sql, state: LogState): void {
  const kept = () => state.head - state.trimmed;
  while (kept() > LOG_BOUNDS.records || (state.bytes > LOG_BOUNDS.bytes && kept() > 1)) {
    const id = state.base + ++state.trimmed;
    state.bytes -= sql.number('DELETE FROM changes WHERE id = ? RETURNING length(record)', id);
  }
  // What earlier epochs left goes a little at a time.
  sql.run(
    'DELETE FROM changes WHERE id IN (SELECT id FROM changes WHERE id <= ? LIMIT ?)',
    state.base,
    ROWS_AT_ONCE,
  );
}
