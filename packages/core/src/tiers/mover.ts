import { DROPPED, type Entry, UNTOUCHED } from '../entry/entry.js';
import { Batcher } from '../support/batcher.js';
import type { Guard } from '../support/guard.js';
import type { Level, LevelContext } from './level.js';
import type { Memory } from './memory.js';
import { localHitCounter, type PlacementPolicy, type Stay, type TierPlace } from './placement.js';
import type { HitCounter } from './tier.js';

export interface MoverSettings extends LevelContext {
  readonly placement: PlacementPolicy;
  readonly hitCounter: HitCounter | undefined;
  guardOf(name: string): Guard;
}

const HIT_COUNT_LIFE = 3_600_000;
const MAX_COUNTS_UNDER_WAY = 10_000;

/** Copies entries between tiers as the placement policy says. */
export class Mover {
  evictions = 0;
  readonly #top: TierPlace;
  readonly #hitCounts: Batcher<string, number>;
  readonly #counting = new Set<Promise<void>>();

  constructor(
    private readonly memory: Memory | undefined,
    private readonly levels: readonly Level[],
    private readonly settings: MoverSettings,
  ) {
    const { hitCounter, guardOf, platform, clock } = settings;
    this.#top = { name: 'memory', depth: 0, isBottom: levels.length === 0 };
    const local = localHitCounter(clock);
    this.#hitCounts = new Batcher(platform.endOfTick, (keys) => {
      const countHere = () => local.add(keys, HIT_COUNT_LIFE);
      if (!hitCounter || !guardOf(hitCounter.name).available) return countHere();
      return guardOf(hitCounter.name)
        .background(() => hitCounter.add(keys, HIT_COUNT_LIFE))
        .catch(countHere);
    });
  }

  placeNew(key: string, entry: Entry, warm: boolean): void {
    const { placement, clock } = this.settings;
    const now = clock.now();
    let isWanted = false;
    let isPlaced = false;
    for (const level of this.levels) {
      const stay = placement.onLoad(level, warm);
      isWanted ||= stay !== 'none';
      if (this.#write(entry, level, stay, now)) isPlaced = true;
    }
    // With the only tier that wants it down, memory takes it, or every read would go to the origin.
    const isHomeless = isWanted && !isPlaced;
    if (!isHomeless && placement.onLoad(this.#top, warm) === 'none') this.memory?.entries.delete(key);
    else this.memory?.put(key, entry, now);
  }

  /** A hit in memory counts as heat for the tiers below. Once is enough. */
  hitInMemory(entry: Entry, now: number): void {
    entry.heated = true;
    this.#writeForHit(entry, this.#top, now);
  }

  hitBelow(key: string, entry: Entry, source: Level, now: number): void {
    const forLife = !source.hasProbation || entry.promoted;
    // The tiers below the source had their copy when the entry was loaded.
    entry.keptIn |= -1 << (forLife ? source.depth : source.depth + 1);
    if (source === this.levels[0]) {
      entry.belowUntil ||= source.stayEnds(entry, forLife ? 'life' : 'probation', entry.loadedAt);
    }
    if (this.settings.placement.hitsToPromote <= 1) this.#promote(key, entry, source, now);
    else if (source.depth > 0) this.#countHit(key, entry, source);
  }

  demote(entry: Entry): void {
    this.evictions++;
    const below = this.levels[0];
    if (!below) return;
    below.started = true;
    const now = this.settings.clock.now();
    if (now < entry.belowUntil || now >= entry.expiresAt || this.settings.judge(entry) === DROPPED) return;
    this.#write(entry, below, this.settings.placement.onEvict(below), now);
  }

  /** Resolves when the hits so far have been counted and acted on. */
  settled(): Promise<unknown> {
    return Promise.all(this.#counting);
  }

  #countHit(key: string, entry: Entry, source: Level): void {
    if (this.#counting.size >= MAX_COUNTS_UNDER_WAY) return;
    const { placement, judge, clock } = this.settings;
    const counted = `${entry.id}.${source.depth}.${Math.floor(entry.loadedAt).toString(36)}`;
    const counting = this.#hitCounts.add(counted).then((hits) => {
      this.#counting.delete(counting);
      // 1. the count goes out; 2. a `set` puts a newer entry in memory; 3. this one would replace it.
      if (hits < placement.hitsToPromote || judge(entry) !== UNTOUCHED) return;
      this.#promote(key, entry, source, clock.now());
    });
    this.#counting.add(counting);
  }

  #promote(key: string, entry: Entry, source: Level, now: number): void {
    this.#writeForHit(entry, source, now);
    if (this.memory && this.settings.placement.onHit(this.#top, source) !== 'none')
      this.memory.put(key, entry, now);
  }

  #writeForHit(entry: Entry, source: TierPlace, now: number): void {
    for (const level of this.levels) {
      if (entry.keptIn & (1 << level.depth)) continue;
      this.#write(entry, level, this.settings.placement.onHit(level, source), now);
    }
  }

  #write(entry: Entry, level: Level, stay: Stay, now: number): boolean {
    const until = level.write(entry, stay, now);
    if (until === 0) return false;
    if (stay === 'life' || !level.hasProbation) entry.keptIn |= 1 << level.depth;
    if (level === this.levels[0]) entry.belowUntil = until;
    return true;
  }
}
