import { type Change, decodeChange } from '../changes/change.js';
import type { ChangeNotice, Changes } from '../changes/changes.js';
import { precedes, type Stamp } from '../entry/stamp.js';
import { coalesced, pacer } from '../support/async.js';
import type { Cancel, Clock } from '../support/clock.js';
import type { Platform } from '../support/platform.js';
import type { Level } from '../tiers/level.js';
import type { Stack } from '../tiers/stack.js';
import type { Erasure } from '../tiers/tier.js';
import { callsForErasure, erasuresFor } from './erasures.js';

export interface EraserParts {
  /** Each erases the dropped results of something else that keeps them in memory. */
  readonly sweeps: Iterable<() => Promise<void>>;
  readonly stack: Stack;
  readonly changes: Changes;
  readonly modelMark: string;
  readonly clock: Clock;
  readonly platform: Platform;
}

/** Lets a burst of changes share one pass. */
const DELAY_MS = 200;
const RETRY_MS = 2000;
/** A tier's note of progress is renewed this often even with nothing to erase, so the log still reaches it. */
const NOTE_EVERY = 5000;
/** How many of the latest changes can still be erased if the log becomes unreachable. */
const REMEMBERED = 1000;
const NOWHERE: Stamp = { epoch: 0, position: 0 };

/**
 * Removes dropped results from every tier. Each tier notes how far through the log that has been done, so the
 * log itself is the to-do list: a tier that was down, or an instance that was offline, simply reads on.
 */
export class Eraser {
  /** How far this instance has erased in each tier, and how far it has told the tier so. */
  readonly #progress = new Map<Level, { erased: Stamp; noted: Stamp }>();
  /** Where this instance began in the log, and the last change that calls for erasure. */
  #joinedAt = NOWHERE;
  #needed = NOWHERE;
  #remembered: { readonly change: Change; readonly place: Stamp }[] = [];
  #memoryIsDirty = false;
  #stopTimer: Cancel | undefined;
  #closed = false;

  constructor(private readonly parts: EraserParts) {
    parts.changes.subscribe((notice) => this.#notice(notice));
  }

  /** Resolves when every reachable tier is done with the changes seen so far. */
  readonly run = coalesced(async () => {
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    const last = this.#needed;
    const levels = this.parts.stack.levels.filter((level) => level.started);
    const outcomes = await Promise.allSettled([
      this.#sweepMemory(),
      ...levels.map((level) => this.#eraseIn(level)),
    ]);
    // The guards have reported what went wrong.
    if (outcomes.some((outcome) => outcome.status === 'rejected')) this.#runLater(RETRY_MS);
    else this.#remembered = this.#remembered.filter(({ place }) => precedes(last, place));
  });

  close(): void {
    this.#closed = true;
    this.#stopTimer?.();
  }

  #notice(notice: ChangeNotice): void {
    const { place } = this.parts.changes.follower;
    if (notice.type === 'made') return;
    if (notice.type === 'joined' || notice.type === 'history') this.#joinedAt = place;
    if (!('change' in notice) || callsForErasure(notice.change)) {
      if (notice.type !== 'unlogged') this.#needed = place;
      if (notice.type === 'logged') this.#remember(notice.change, place);
      this.#memoryIsDirty = true;
    } else if (place.position % NOTE_EVERY !== 0) return;
    this.#runLater(DELAY_MS);
  }

  #remember(change: Change, place: Stamp): void {
    if (this.#remembered.push({ change, place }) > 2 * REMEMBERED) this.#remembered.splice(0, REMEMBERED);
  }

  #runLater(delay: number): void {
    if (!this.#closed) this.#stopTimer ??= this.parts.clock.setTimer(this.run, delay, true);
  }

  async #sweepMemory(): Promise<void> {
    const { sweeps, stack, changes, platform } = this.parts;
    if (!this.#memoryIsDirty) return;
    this.#memoryIsDirty = false;
    for (const sweep of sweeps) await sweep();
    if (!stack.memory) return;
    const { entries } = stack.memory;
    const pace = pacer(platform);
    let seen = 0;
    for (const { key, value } of entries.entries()) {
      if (changes.drops(value)) entries.delete(key);
      if (++seen % 256 === 0) await pace();
    }
  }

  async #eraseIn(level: Level): Promise<void> {
    const { changes, modelMark } = this.parts;
    const { guard, tier } = level;
    const target = changes.follower.place;
    const needed = this.#needed;
    if (target.epoch === 0 && !changes.publisher.isFailing) return;
    // 1. a write leaves the queue; 2. its document is removed, and erased; 3. the write lands.
    await level.writes.drained();
    const progress = this.#progress.get(level) ?? (await this.#resume(level));

    // A change that cannot reach the log has no place yet, but everything stored so far is older.
    const end = { epoch: target.epoch, position: Number.MAX_SAFE_INTEGER };
    if (changes.publisher.isFailing) {
      const erasures = erasuresFor(changes.publisher.unlogged, () => end, modelMark);
      await this.#eraseAhead(level, erasures, progress.erased);
    }
    if (target.epoch === 0) return;

    const hasWork = precedes(progress.erased, needed);
    for (let from = progress.erased; hasWork && precedes(from, target); ) {
      const page = await changes.follower.read(from).catch(async (error) => {
        // 1. a removal resolves; 2. the log goes down; 3. `flush` would leave the text in a tier that is up.
        const due = this.#remembered.filter(
          ({ place }) => place.epoch === target.epoch && precedes(from, place),
        );
        const known = due.map(({ change }) => change);
        await this.#eraseAhead(
          level,
          erasuresFor(known, (i) => due[i]?.place as Stamp, modelMark),
          from,
        );
        throw error;
      });
      const { epoch } = page.head;
      // The follower will find the new epoch too, and call for another pass.
      if (epoch !== target.epoch) return;
      const after = { epoch, position: page.after };
      const records = page.records.slice(0, Math.max(0, target.position - page.after));
      const erasures = erasuresFor(
        await this.#decode(records),
        (i) => ({ epoch, position: page.after + i + 1 }),
        modelMark,
        tier.traits?.tagsPerErasure,
      );
      // Changes that are gone from the log could have dropped anything stored before them.
      if (precedes(from, after)) erasures.push({ by: 'all', before: after });
      await this.#carryOut(level, erasures);
      from = records.length > 0 ? { epoch, position: page.after + records.length } : target;
    }
    if (hasWork || target.position - progress.noted.position >= NOTE_EVERY) {
      await guard.background(() => tier.finishErasure(target));
      progress.noted = target;
    }
    progress.erased = target;
  }

  async #decode(records: readonly string[]): Promise<Change[]> {
    const pace = pacer(this.parts.platform);
    const changes: Change[] = [];
    for (const record of records) {
      changes.push(decodeChange(record));
      await pace();
    }
    return changes;
  }

  /** Another instance's note covers only what was written before it, so never this instance's own writes. */
  async #resume(level: Level) {
    const noted = (await level.guard.background(() => level.tier.erasedThrough())) ?? NOWHERE;
    const isAhead = noted.epoch === this.#joinedAt.epoch && noted.position > this.#joinedAt.position;
    const erased = isAhead ? this.#joinedAt : noted;
    const progress = { erased, noted };
    // Before this instance has joined the log, it cannot tell whether the note is ahead of it.
    if (this.#joinedAt.epoch !== 0) this.#progress.set(level, progress);
    return progress;
  }

  /** Erases without the log, so the tier's note stays at `erased`. */
  async #eraseAhead(level: Level, erasures: readonly Erasure[], erased: Stamp): Promise<void> {
    if (erasures.length === 0) return;
    await this.#carryOut(level, erasures);
    await level.guard.background(() => level.tier.finishErasure(erased));
  }

  async #carryOut({ guard, tier }: Level, erasures: readonly Erasure[]): Promise<void> {
    const pace = pacer(this.parts.platform);
    for (const erasure of erasures) {
      let cursor: string | undefined;
      do {
        if (this.#closed) throw new Error('The cache was closed.');
        cursor = await guard.background(() => tier.erase(erasure, cursor));
        await pace();
      } while (cursor !== undefined);
    }
  }
}
