import type { Stamp } from '../../entry/stamp.js';
import type { Erasure, TierRecord, TierUsage } from '../tier.js';
import type { Sql } from './driver.js';
import { eraseStep } from './erase.js';
import { paddingFor, readNote, writeNote } from './schema.js';
import { expired, sweepTime, Victims } from './victims.js';
import { STEP, splitIntoSteps, TIME_SLICE } from './work.js';

export interface SqlStoreOptions {
  /** Bounds the database's pages, indexes included. */
  readonly maxBytes: number;
  /** Leaves no trace of a dropped entry in the pages. Each entry then takes at least one page. */
  readonly wipe?: boolean;
  /** How much of the database belongs to something else, and does not count against `maxBytes`. */
  otherBytes?(): number;
}

/** About what an entry's key, numbers and index rows add to its bytes, and what each tag adds. */
const ROW_BYTES = 200;
const TAG_BYTES = 40;

/** A tier's work, done synchronously on a database that has the schema. Each method is a short step. */
export class SqlStore {
  readonly #sql: Sql;
  readonly #options: SqlStoreOptions;
  readonly #victims: Victims;
  readonly #pageSize: number;

  constructor(sql: Sql, options: SqlStoreOptions) {
    this.#sql = sql;
    this.#options = options;
    this.#victims = new Victims(sql);
    this.#pageSize = sql.number('PRAGMA page_size');
    if (options.wipe) sql.exec('PRAGMA secure_delete = ON');
  }

  get(keys: readonly string[], now: number): (Uint8Array | undefined)[] {
    const find = (key: string) => {
      const bytes = this.#sql.run(
        'SELECT bytes FROM entries WHERE key = ? AND keep_until > ?',
        key,
        now,
      )[0]?.[0];
      if (!ArrayBuffer.isView(bytes)) return undefined;
      this.#victims.noteRead(key);
      return bytes;
    };
    return keys.length > 1 ? this.#sql.read(() => keys.map(find)) : keys.map(find);
  }

  /** To keep the event loop turning, pass it one of `splitIntoSteps` at a time. */
  set(records: readonly TierRecord[], now: number): void {
    const { maxBytes } = this.#options;
    for (const step of splitIntoSteps(records, maxBytes)) {
      this.#sql.write(() => {
        for (const { key } of step) this.#sql.run('DELETE FROM entries WHERE key = ?', key);
        const fitting = step.filter((one) => one.keepUntil > now && this.#footprint(one) <= maxBytes / 2);
        const needed = fitting.reduce((sum, record) => sum + this.#footprint(record), 0);
        // Room is made first, so that the new rows reuse pages and the file does not grow past its bound.
        this.#makeRoom(needed, now);
        for (const record of fitting) this.#insert(record, now);
        this.#makeRoom(0, now);
      });
    }
  }

  erase(erasure: Erasure, cursor = '0'): string | undefined {
    return this.#sql.write(() => eraseStep(this.#sql, erasure, Number(cursor)))?.toString();
  }

  finishErasure({ epoch, position }: Stamp): void {
    this.#sql.write(() => writeNote(this.#sql, 'erased', { epoch, position }));
  }

  erasedThrough(): Stamp | undefined {
    return readNote(this.#sql, 'erased');
  }

  usage(): Required<TierUsage> {
    return this.#sql.read(() => ({
      entries: this.#sql.number('SELECT entries FROM totals'),
      bytes: this.#usedBytes(),
    }));
  }

  /** Drops some expired entries, or some of what a lowered `maxBytes` has no room for. Tells whether it did. */
  sweep(now: number): boolean {
    const sql = this.#sql;
    return sql.write(() => {
      let work = 0;
      const sliceEnd = performance.now() + TIME_SLICE;
      for (const [id, cost] of expired(sql, now, 256)) {
        sql.run('DELETE FROM entries WHERE id = ?', id);
        work += cost;
        if (work >= STEP || performance.now() > sliceEnd) break;
      }
      return work > 0 || this.#makeRoom(0, now) || this.#shrink();
    });
  }

  /** Saves some of the heat that reads have left in memory. Tells whether there is more. */
  saveHeat(): boolean {
    if (this.#victims.hasUnsavedReads) this.#sql.write(() => this.#victims.saveReads());
    return this.#victims.hasUnsavedReads;
  }

  #insert({ key, bytes, keepUntil, stamp, tags }: TierRecord, now: number): void {
    const list = JSON.stringify(tags);
    this.#sql.run(
      'INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, zeroblob(?), ?)',
      key,
      keepUntil,
      sweepTime(keepUntil, now),
      stamp.epoch,
      stamp.position,
      list,
      this.#options.wipe ? paddingFor(this.#pageSize, key.length + list.length, bytes.length) : 0,
      bytes,
    );
  }

  #footprint({ bytes, tags }: TierRecord): number {
    return bytes.length + ROW_BYTES + tags.length * TAG_BYTES + (this.#options.wipe ? this.#pageSize : 0);
  }

  #totalBytes(): number {
    return this.#sql.number('PRAGMA page_count') * this.#pageSize - (this.#options.otherBytes?.() ?? 0);
  }

  #freeBytes(): number {
    return this.#sql.number('PRAGMA freelist_count') * this.#pageSize;
  }

  #usedBytes(): number {
    return this.#totalBytes() - this.#freeBytes();
  }

  /** Tells whether it dropped anything. A store far over its bound comes down a little with each call. */
  #makeRoom(needed: number, now: number): boolean {
    const excess = Math.min(this.#usedBytes() - this.#options.maxBytes, STEP / 8) + needed;
    if (excess <= 0) return false;
    const wanted = this.#freeBytes() + excess;
    let dropped = false;
    for (const id of this.#victims.inOrder(now)) {
      this.#sql.run('DELETE FROM entries WHERE id = ?', id);
      dropped = true;
      if (this.#freeBytes() >= wanted) break;
    }
    return dropped;
  }

  /** Gives free pages back to the disk while the file is over its bound. Needs incremental `auto_vacuum`. */
  #shrink(): boolean {
    const before = this.#totalBytes();
    if (before <= this.#options.maxBytes) return false;
    this.#sql.exec('PRAGMA incremental_vacuum(32)');
    return this.#totalBytes() < before;
  }
}
