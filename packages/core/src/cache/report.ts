import type { Engine } from './engine.js';
import { type CacheStats, type Counters, type Health, readStats, type TierStats } from './stats.js';

/** A snapshot of everything that the cache counts. */
export function statsOf({ sources, stack, changes, guards, events, clock }: Engine): CacheStats {
  const byName = new Map<string, Counters[]>();
  for (const { name, counters } of sources.values()) {
    if (name !== undefined) byName.set(name, [...(byName.get(name) ?? []), counters]);
  }
  const totals = readStats(Array.from(sources.values(), (source) => source.counters));
  const hits = new Map(Object.entries(totals.hitsByTier));
  const health = (name: string): Health => {
    const { errors = 0, lastError } = events.troubles.get(name) ?? {};
    return { available: guards.get(name)?.available ?? true, errors, ...(lastError && { lastError }) };
  };
  const tier = (name: string, more: Partial<TierStats>): [string, TierStats] => [
    name,
    { hits: hits.get(name) ?? 0, ...health(name), ...more },
  ];
  const tiers = stack.levels.map((level) => tier(level.name, { writes: level.written }));
  if (stack.memory) {
    const { size, bytes } = stack.memory.entries;
    tiers.unshift(tier('memory', { entries: size, bytes, evictions: stack.mover.evictions }));
  }
  const { follower, publisher } = changes;
  return {
    ...totals,
    tiers: Object.fromEntries(tiers),
    retrievers: Object.fromEntries(Array.from(byName, ([name, counters]) => [name, readStats(counters)])),
    changeLog: {
      name: follower.log.name,
      ...health(follower.log.name),
      position: follower.place.position,
      current: follower.isCurrent(clock.now()),
      unlogged: publisher.backlog,
    },
  };
}
