import type { Sql } from './driver.js';
import { readNote, writeNote } from './schema.js';
import { WORK_SQL } from './work.js';

export type Victim = [id: number, work: number];

/** The most keys whose reads wait to be saved, and the most that one step saves. */
const UNSAVED_READS = 8192;
const SAVED_AT_ONCE = 512;
/** When nearly every entry is warm, one eviction must not walk them all. */
const REPRIEVES = 1024;

/**
 * When a record counts as expired for sweeping: at most a 64th of its life late. Rounding keeps the inserts
 * into the expiry index on a few pages, where jittered times would spread them over thousands.
 */
export function sweepTime(keepUntil: number, now: number): number | null {
  if (keepUntil === Infinity) return null;
  const grain = 2 ** Math.floor(Math.log2(Math.max(1, (keepUntil - now) / 64)));
  return Math.ceil(keepUntil / grain) * grain;
}

export const expired = (sql: Sql, now: number, count: number): Victim[] =>
  sql.run(`SELECT id, ${WORK_SQL} FROM entries WHERE sweep_at <= ? ORDER BY sweep_at LIMIT ?`, now, count);

/**
 * Chooses what to drop, by the CLOCK rule. A hand goes round the entries from old to new, and spares once
 * each that was read since it last came by. A lap ends at the entry that was newest when it began, so a new
 * entry always gets a lap's time to be read.
 */
export class Victims {
  readonly #sql: Sql;
  readonly #unsaved = new Set<string>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  get hasUnsavedReads(): boolean {
    return this.#unsaved.size > 0;
  }

  noteRead(key: string): void {
    if (this.#unsaved.size < UNSAVED_READS) this.#unsaved.add(key);
  }

  /** Marks some of the entries that were read. One that is already marked costs no write. */
  saveReads(): void {
    if (!this.hasUnsavedReads) return;
    const keys: string[] = [];
    for (const key of this.#unsaved) {
      this.#unsaved.delete(key);
      if (keys.push(key) === SAVED_AT_ONCE) break;
    }
    this.#sql.run(
      'INSERT OR IGNORE INTO warm SELECT id FROM entries WHERE key IN (SELECT value FROM json_each(?))',
      JSON.stringify(keys),
    );
  }

  /** Expired entries, then cold ones. The caller deletes each before it asks for the next. */
  *inOrder(now: number): Generator<number> {
    const sql = this.#sql;
    // A damaged index can name a row that is not there, and would name it for ever.
    for (let last = 0; ; ) {
      const id = expired(sql, now, 1)[0]?.[0];
      if (id === undefined || id === last) break;
      last = id;
      yield id;
    }
    this.saveReads();
    const hand = readNote<{ at: number; lapEnd: number }>(sql, 'hand') ?? { at: 0, lapEnd: 0 };
    // The rest of this lap, one to clear the marks, and one to take what was marked.
    for (let laps = 0, reprieves = 0; laps < 3; ) {
      const id = sql.number('SELECT min(id) FROM entries WHERE id > ?', hand.at);
      if (id <= hand.at || id > hand.lapEnd) {
        hand.at = 0;
        hand.lapEnd = sql.number('SELECT max(id) FROM entries');
        laps++;
        continue;
      }
      hand.at = id;
      const wasWarm = sql.number('DELETE FROM warm WHERE entry = ? RETURNING 1', id) === 1;
      if (wasWarm && reprieves++ < REPRIEVES) continue;
      writeNote(sql, 'hand', hand);
      yield id;
    }
  }
}
