import type { ChangeLog, LogPage, Stamp } from '@ragtier/core';
import { type LogBounds, PAGE_BOUNDS, randomId } from '@ragtier/core/backend';
import { Channel } from '../tabs/channel.js';
import { chunks } from './chunks.js';
import { type Database, isOverQuota } from './database.js';
import { ALL_STORES, hasNumbers, type LogState, type Segment, type Transaction } from './schema.js';

/** Every page load reads the whole log, so it is kept shorter than a server's. */
export const BROWSER_LOG_BOUNDS: LogBounds = { records: 10_000, bytes: 2 * 2 ** 20 };

const SEGMENT_BOUNDS = { count: 500, bytes: 32 * 1024 };
const SEGMENTS_PER_READ = 500;
const STATE = 0;

type AnyTransaction = Transaction<'readonly' | 'readwrite'>;

const bytesOf = (records: readonly string[]) => records.reduce((sum, record) => sum + record.length, 0);
const headOf = ({ epoch, position }: Stamp): Stamp => ({ epoch, position });

/** The change log that the tabs of an origin share. */
export class IndexedDbLog implements ChangeLog {
  readonly name = 'indexedDB';
  readonly #database: Database;
  readonly #bounds: LogBounds;
  readonly #channel: Channel<null>;

  constructor(database: Database, bounds = BROWSER_LOG_BOUNDS) {
    this.#database = database;
    this.#bounds = bounds;
    this.#channel = new Channel(`changes:${database.name}`);
  }

  async append(records: readonly string[], known: Stamp): Promise<Stamp> {
    const append = async (transaction: Transaction<'readwrite'>) => {
      const state = (await soundState(transaction, known)) ?? (await restart(transaction));
      const longer = await this.#trim(transaction, await extend(transaction, state, records));
      await transaction.objectStore('changes').put(longer, STATE);
      return headOf(longer);
    };
    // Strict, because a change that a power cut undid would bring back the results it dropped.
    const commit = () =>
      this.#database.mending(['changes'], () => this.#database.write(['changes'], append, 'strict'));
    try {
      return await commit();
    } catch (error) {
      if (!isOverQuota(error)) throw error;
      // Even if this frees no room in time, nothing that the change should drop is left to be served.
      await this.#database.empty(ALL_STORES);
      return await commit();
    } finally {
      this.#channel.post(null);
    }
  }

  async read(known: Stamp): Promise<LogPage> {
    const page = await this.#database.mending(['changes'], () =>
      this.#database.read(['changes'], (transaction) => readPage(transaction, known)),
    );
    if (page) return page;
    const repaired = await this.#database.write(['changes'], async (transaction) => {
      // A finds no log; B finds none, starts one and appends; A must not replace it.
      const started = await readPage(transaction, known);
      return started ?? { head: headOf(await restart(transaction)), after: 0, records: [] };
    });
    this.#channel.post(null);
    return repaired;
  }

  watch(wake: (wasDeaf?: boolean) => void): void {
    this.#database.onLost = () => wake(true);
    this.#channel.listen(
      () => wake(),
      () => wake(true),
    );
  }

  async close(): Promise<void> {
    this.#channel.close();
    this.#database.close();
  }

  async #trim(transaction: Transaction<'readwrite'>, state: LogState): Promise<LogState> {
    let { after, bytes } = state;
    const exceeds = (share: number) =>
      state.position - after > Math.max(1, this.#bounds.records * share) ||
      (bytes > this.#bounds.bytes * share && state.position - after > 1);
    if (!exceeds(1.1)) return state;

    const store = transaction.objectStore('changes');
    while (exceeds(1)) {
      const segments = await segmentsAfter(transaction, after);
      // Damage: `read` will find it, and start afresh.
      if (!holds(segments[0], after + 1)) break;
      for (const segment of segments) {
        if (!exceeds(1) || !holds(segment, after + 1)) break;
        const end = segment.after + segment.records.length;
        for (; after < end && exceeds(1); after++)
          bytes -= segment.records[after - segment.after]?.length ?? 0;
        if (after < end)
          await store.put({ after, records: segment.records.slice(after - segment.after) }, end);
      }
    }
    await store.delete(IDBKeyRange.bound(STATE + 0.5, after + 0.5));
    return { ...state, after, bytes };
  }
}

/** The log's state, unless it is missing, damaged or behind the caller. */
async function soundState(transaction: AnyTransaction, known: Stamp): Promise<LogState | undefined> {
  const state = await transaction.objectStore('changes').get(STATE);
  if (!hasNumbers<LogState>(state, 'epoch', 'position', 'after', 'bytes')) return undefined;
  return state.epoch === known.epoch && state.position < known.position ? undefined : state;
}

async function restart(transaction: Transaction<'readwrite'>): Promise<LogState> {
  const store = transaction.objectStore('changes');
  const state = { epoch: randomId(), position: 0, after: 0, bytes: 0 };
  await Promise.all([store.clear(), store.put(state, STATE)]);
  return state;
}

async function extend(
  transaction: Transaction<'readwrite'>,
  state: LogState,
  records: readonly string[],
): Promise<LogState> {
  let { position } = state;
  for (const part of chunks(records, (record) => record.length, SEGMENT_BOUNDS)) {
    await transaction.objectStore('changes').put({ after: position, records: part }, position + part.length);
    position += part.length;
  }
  return { ...state, position, bytes: state.bytes + bytesOf(records) };
}

/** About a page of records. */
const segmentsAfter = (transaction: AnyTransaction, position: number): Promise<unknown[]> =>
  transaction
    .objectStore('changes')
    .getAll(IDBKeyRange.bound(position, position + PAGE_BOUNDS.records, true), SEGMENTS_PER_READ);

const holds = (segment: unknown, position: number): segment is Segment =>
  hasNumbers<Segment>(segment, 'after') &&
  Array.isArray(segment.records) &&
  segment.records.every((record) => typeof record === 'string') &&
  segment.after < position &&
  position <= segment.after + segment.records.length;

/** Gives `undefined` if the log must start afresh. */
async function readPage(transaction: AnyTransaction, known: Stamp): Promise<LogPage | undefined> {
  const state = await soundState(transaction, known);
  if (!state) return undefined;
  const head = headOf(state);
  const after = Math.max(state.after, state.epoch === known.epoch ? known.position : 0);
  if (after === state.position) return { head, after, records: [] };

  const found: string[] = [];
  for (const segment of await segmentsAfter(transaction, after)) {
    const last = after + found.length;
    if (!holds(segment, last + 1)) return undefined;
    found.push(...segment.records.slice(last - segment.after));
  }
  const [records] = chunks(found, (record) => record.length, { ...PAGE_BOUNDS, count: PAGE_BOUNDS.records });
  return records && { head, after, records };
}
