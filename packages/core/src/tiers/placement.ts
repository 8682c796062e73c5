import type { Clock } from '../support/clock.js';
import { countFrom } from '../support/options.js';
import { BoundedMap } from './bounded-map.js';
import { lru } from './eviction/lru.js';
import type { HitCounter } from './tier.js';

/** A tier's place in the stack. Memory, if there is one, is at the top. */
export interface TierPlace {
  readonly name: string;
  /** 0 at the top. */
  readonly depth: number;
  readonly isBottom: boolean;
}

/** How long a tier keeps a copy: not at all, for its `probation` share of the entry's life, or for all of it. */
export type Stay = 'none' | 'probation' | 'life';

/** Decides which tiers hold an entry. No answer can lengthen its life or exceed a tier's `maxAge`. */
export interface PlacementPolicy {
  /** How many hits in a lower tier it takes before `onHit` is asked. */
  readonly hitsToPromote: number;
  /** For each tier, of a new result. */
  onLoad(tier: TierPlace, warm: boolean): Stay;
  /** For each tier that may lack a lasting copy of an entry that `source` has just served. */
  onHit(tier: TierPlace, source: TierPlace): Stay;
  /** For the tier below memory, if it lacks a valid entry that memory is evicting. */
  onEvict(tier: TierPlace): Stay;
}

/** The default. A new result lives in the bottom tier and is on probation above it; one hit ends that. */
export const probationPlacement: PlacementPolicy = {
  hitsToPromote: 1,
  onLoad: (tier, warm) => (tier.isBottom || warm ? 'life' : 'probation'),
  onHit: () => 'life',
  onEvict: (tier) => (tier.isBottom ? 'life' : 'probation'),
};

/** A new result goes to the bottom tier alone, and moves up one tier for every `hits` hits. */
export const promoteAfter = (hits: number): PlacementPolicy => ({
  hitsToPromote: countFrom(1)(hits, 'promoteAfter(hits)'),
  onLoad: (tier, warm) => (tier.isBottom || warm ? 'life' : 'none'),
  onHit: (tier, source) => (tier.depth === source.depth - 1 ? 'life' : 'none'),
  onEvict: () => 'life',
});

/** Counts one instance's hits, where no store is shared or it is down. */
export function localHitCounter(clock: Clock): HitCounter {
  const capacity = { maxBytes: Number.POSITIVE_INFINITY, maxEntries: 100_000 };
  const counts = new BoundedMap<{ hits: number; readonly until: number }>(capacity, lru());
  return {
    name: 'memory',
    add: async (keys, keepFor) =>
      keys.map((key) => {
        const count = counts.get(key);
        if (count && count.until > clock.now()) return ++count.hits;
        counts.set(key, { hits: 1, until: clock.now() + keepFor }, 1);
        return 1;
      }),
  };
}
