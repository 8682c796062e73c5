import { DROPPED, type Entry } from '../entry/entry.js';

export type MissReason =
  /** No tier had it. */
  | 'absent'
  | 'expired'
  /** A change outdated it. */
  | 'outdated'
  /** A change dropped it, and it had not been erased yet. */
  | 'dropped'
  /** The change log could not be read, so stored results could not be trusted. */
  | 'unconfirmed'
  | 'damaged'
  /** The filter of known ids answered. */
  | 'filtered';

/** One walk down the tiers for one key: what is wanted, and the best that has turned up so far. */
export class Search {
  /** A fresh entry, or else the newest stale one. */
  entry: Entry | undefined;
  fresh = false;
  /** Whether the change log was current when the search began. */
  confirmed = false;
  source = '';
  reason: MissReason = 'absent';
  /** The epoch of the first entry that was turned down as dropped. */
  droppedEpoch = 0;
  /** Called when the walk ends. */
  finish: ((search: Search) => void) | undefined;

  constructor(
    readonly key: string,
    readonly id: string,
    /** False for a look that must not move the entry. */
    readonly heats: boolean,
    /** A refresh has no use for the entry it is replacing, or any older. */
    readonly newerThan = Number.NEGATIVE_INFINITY,
  ) {}

  /** Tells whether the entry ends the search. */
  consider(entry: Entry, verdict: number, source: string, now: number): boolean {
    if (verdict === DROPPED) {
      this.droppedEpoch ||= entry.epoch;
      return this.miss('dropped');
    }
    if (entry.loadedAt <= this.newerThan) return false;
    // An outdated entry is stale at once, even if the change's clock reads later than this one.
    this.fresh = verdict === Number.POSITIVE_INFINITY && now < entry.expiresAt;
    if (this.fresh || (now < entry.keepUntil && entry.loadedAt > (this.entry?.loadedAt ?? -1))) {
      this.entry = entry;
      this.source = source;
    }
    return this.fresh || this.miss(verdict < entry.expiresAt ? 'outdated' : 'expired');
  }

  miss(reason: MissReason): false {
    if (this.reason === 'absent') this.reason = reason;
    return false;
  }
}
