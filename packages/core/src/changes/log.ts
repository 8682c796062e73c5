import type { Stamp } from '../entry/stamp.js';

/** A log keeps its newest records within both bounds. It may overshoot by a tenth, to trim in batches. */
export interface LogBounds {
  readonly records: number;
  readonly bytes: number;
}

export const LOG_BOUNDS: LogBounds = { records: 100_000, bytes: 16 * 2 ** 20 };

/** A page stops at either bound, but holds at least one record if there is one. */
export const PAGE_BOUNDS: LogBounds = { records: 2000, bytes: 2 ** 20 };

export interface LogPage {
  /** The log's epoch, and the position of its newest record (0 if it has none). */
  readonly head: Stamp;
  /** The position before `records[0]`. Above the position asked for, it tells of a gap. */
  readonly after: number;
  /** Consecutive records. */
  readonly records: readonly string[];
  /** For a log that copies another one: when the copy was last known to be complete. */
  readonly asOf?: number;
}

/**
 * The ordered record of one cache name's changes, as ASCII text that only core reads.
 *
 * Each call is atomic, and first starts an empty log under a new random epoch if the log is missing,
 * damaged or rolled back. `known` is the caller's place: one ahead of the log, in the same epoch, proves a
 * rollback. A log that can never be opened rejects with `UnavailableError`; the cache then runs alone.
 */
export interface ChangeLog {
  readonly name: string;
  /** Appends in order, wakes the other watchers, and gives the place of the last record. */
  append(records: readonly string[], known: Stamp): Promise<Stamp>;
  /** The records after `known`; from the oldest kept if that place is trimmed or in another epoch. */
  read(known: Stamp): Promise<LogPage>;
  /**
   * Called once, before the first read. `wake` is a hint to read, and may be lost. `wake(true)` says that
   * hints were certainly not arriving, as in a frozen page: nothing is served until the log has been read.
   */
  watch(wake: (wasDeaf?: boolean) => void): void;
  close(): Promise<void>;
}
