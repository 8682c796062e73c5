import type { Stamp } from '../entry/stamp.js';

export interface TierRecord {
  /** At most 64 characters of `A-Z a-z 0-9 _ - .` */
  readonly key: string;
  /** Never altered after the call. May be a view of a larger buffer. */
  readonly bytes: Uint8Array;
  /** When to forget the record, by the cache's clock. May be `Infinity`. */
  readonly keepUntil: number;
  /** The same stamp that `readStamp(bytes)` gives. */
  readonly stamp: Stamp;
  /** Distinct whole numbers below 2^53 under which `erase` must find the record. */
  readonly tags: readonly number[];
}

/**
 * Covers each record that `precedes(record.stamp, before)` and has one of `keys`, or one of `tags`.
 * Lists hold at most 500 items, unless the tier asks for more tags. Later records stay, so an erasure is
 * harmless when it runs late or twice.
 */
export type Erasure = { readonly before: Stamp } & (
  | { readonly by: 'key'; readonly keys: readonly string[] }
  | { readonly by: 'tag'; readonly tags: readonly number[] }
  | { readonly by: 'all' }
);

/** What a tier holds; a figure that it cannot get cheaply is left out. */
export interface TierUsage {
  readonly entries?: number;
  readonly bytes?: number;
}

/** How the stack should treat a tier. */
export interface TierTraits {
  /** How long a call may go with no sign of life from the tier, in ms. Default: 1,000. */
  readonly timeout?: number;
  /** Longest the tier keeps a copy, in ms. */
  readonly maxAge?: number;
  /** The share of its life that a new result spends here unless it is hit. Default: 1. */
  readonly probation?: number;
  /** The tier gets no call but `close` until the tier above first overflows. */
  readonly onOverflow?: boolean;
  /** The most tags in one erasure, for a tier that erases many at once faster. Default: 500. */
  readonly tagsPerErasure?: number;
}

/**
 * A store of bytes below memory. It knows nothing of validity, promotion or loaders, and may forget any
 * record at any time. It opens on first use, rejects when it fails, and tries afresh on the next call:
 * deadlines and the breaker are the stack's job. No call may hold up the event loop for long.
 */
export interface Tier {
  /** What `lookup` gives as `source`. A tier, a log and a lock of one name share a breaker. */
  readonly name: string;
  readonly traits?: TierTraits;
  /** One answer for each key, in order. The caller only reads the bytes. A batch holds at most 256 keys. */
  get(keys: readonly string[]): Promise<readonly (Uint8Array | undefined)[]>;
  /** Stores or replaces records, whose keys are distinct. A record too large for the tier is left out. */
  set(records: readonly TierRecord[]): Promise<void>;
  /** Does a bounded part of an erasure. Gives a cursor to call again with, or `undefined` when done. */
  erase(erasure: Erasure, cursor?: string): Promise<string | undefined>;
  /** Wipes what erased records left behind, then notes that the log is carried out up to `through`. */
  finishErasure(through: Stamp): Promise<void>;
  /** What `finishErasure` last noted, on any instance. */
  erasedThrough(): Promise<Stamp | undefined>;
  usage(): Promise<TierUsage>;
  close(): Promise<void>;
}

/** Counts hits for `promoteAfter`, across instances where the store is shared. */
export interface HitCounter {
  readonly name: string;
  /** Adds one hit for each key (keys may repeat) and gives each total. A count lasts `keepFor` ms. */
  add(keys: readonly string[], keepFor: number): Promise<readonly number[]>;
}
