import { DROPPED, type Entry } from '../entry/entry.js';
import { ignore } from '../support/async.js';
import type { Clock } from '../support/clock.js';
import type { Guard } from '../support/guard.js';
import type { Platform } from '../support/platform.js';
import type { Stay, TierPlace } from './placement.js';
import type { Tier, TierRecord } from './tier.js';
import { type Write, WriteQueue } from './write-queue.js';

export interface LevelContext {
  readonly clock: Clock;
  readonly platform: Platform;
  /** The time from which changes have made the entry stale. */
  judge(entry: Entry): number;
  report(source: string, error: unknown): void;
}

/** Instances that waited on a load need this long to fetch its result. */
const SHORTEST_PROBATION = 1000;
/** The life from which probation is reckoned when `ttl` is `Infinity`. */
const ONE_DAY = 86_400_000;

/** One lower tier in its place in the stack, with its breaker and its queue of writes. */
export class Level implements TierPlace {
  readonly name: string;
  readonly writes: WriteQueue;
  /** False until a tier that waits for the one above to overflow is needed. */
  started: boolean;
  written = 0;
  readonly #probation: number;

  constructor(
    readonly tier: Tier,
    readonly guard: Guard,
    readonly depth: number,
    readonly isBottom: boolean,
    private readonly context: LevelContext,
  ) {
    this.name = tier.name;
    this.started = !tier.traits?.onOverflow || depth === 0;
    this.#probation = isBottom ? 1 : (tier.traits?.probation ?? 1);
    this.writes = new WriteQueue((writes) => this.#send(writes), context.platform);
  }

  get isUsable(): boolean {
    return this.started && this.guard.available;
  }

  get hasProbation(): boolean {
    return this.#probation < 1;
  }

  /** Until when a copy written now would stay. */
  stayEnds(entry: Entry, stay: Stay, from: number): number {
    const longest = Math.min(entry.keepUntil, from + (this.tier.traits?.maxAge ?? Number.POSITIVE_INFINITY));
    if (stay === 'life' || !this.hasProbation) return longest;
    if (this.#probation === 0) return from;
    const life = Number.isFinite(entry.expiresAt) ? entry.expiresAt - entry.loadedAt : ONE_DAY;
    return Math.min(longest, from + Math.max(life * this.#probation, SHORTEST_PROBATION));
  }

  /** Queues a copy, and tells until when it will stay: 0 if it was not queued. */
  write(entry: Entry, stay: Stay, now: number): number {
    // No other instance could judge an entry that was loaded before any log had been read.
    if (stay === 'none' || !this.isUsable || entry.epoch === 0) return 0;
    const keepUntil = this.stayEnds(entry, stay, now);
    if (keepUntil <= now) return 0;
    const promoted = this.hasProbation ? stay === 'life' : undefined;
    if (this.writes.add({ entry, keepUntil, promoted })) return keepUntil;
    this.context.report(
      this.name,
      new Error(`${this.name} is not keeping up with writes, so some are skipped.`),
    );
    return 0;
  }

  async #send(writes: readonly Write[]): Promise<void> {
    if (!this.guard.available) return;
    const now = this.context.clock.now();
    const records: TierRecord[] = [];
    for (const { entry, keepUntil, promoted } of writes) {
      // 1. a result is queued; 2. its document is removed and erased; 3. the write brings the text back.
      if (keepUntil <= now || this.context.judge(entry) === DROPPED) continue;
      const bytes = promoted === undefined ? entry.bytes : entry.marked(promoted);
      const stamp = { epoch: entry.epoch, position: entry.position };
      records.push({ key: entry.id, bytes, keepUntil, stamp, tags: entry.drops });
    }
    if (records.length === 0) return;
    await this.guard
      .background(() => this.tier.set(records))
      .then(() => {
        this.written += records.length;
      }, ignore);
  }
}
