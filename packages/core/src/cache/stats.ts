import type { MissReason } from '../tiers/search.js';

export interface ReadStats {
  /** Reads answered from a tier without waiting for the origin. */
  hits: number;
  hitsByTier: Record<string, number>;
  /** Stale answers: hits under `staleWhileRevalidate`, and misses saved by `staleIfError`. */
  staleHits: number;
  /** Approximate answers: misses answered from a similar question's candidates, and hits on those answers. */
  similarHits: number;
  misses: number;
  missesByReason: Partial<Record<MissReason, number>>;
  /** Calls to the loader, refreshes and warming included. */
  loads: number;
  failedLoads: number;
  /** Misses that were answered by another caller's load, here or on another instance. */
  sharedLoads: number;
  /** The load time, in ms, of the results that hits and shared loads reused. */
  originTimeSaved: number;
}

export interface Health {
  /** False while its breaker is open. */
  available: boolean;
  errors: number;
  lastError?: string;
}

export interface TierStats extends Health {
  hits: number;
  /** Lower tiers: copies that this instance has written. */
  writes?: number;
  /** Memory only. */
  entries?: number;
  bytes?: number;
  evictions?: number;
}

export interface CacheStats extends ReadStats {
  tiers: Record<string, TierStats>;
  /** By the name of each retriever, `byId` and embedder. */
  retrievers: Record<string, ReadStats>;
  changeLog: Health & {
    name: string;
    position: number;
    /** Whether the log has been read within `maxChangeLag`. */
    current: boolean;
    /** Changes made here that have not reached the log. */
    unlogged: number;
  };
}

/** One source's running counts. */
export class Counters {
  memoryHits = 0;
  readonly lowerHits = new Map<string, number>();
  readonly misses = new Map<MissReason, number>();
  staleHits = 0;
  similarHits = 0;
  loads = 0;
  failedLoads = 0;
  sharedLoads = 0;
  originTimeSaved = 0;
}

export function count<Key>(counts: Map<Key, number>, key: Key, by = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + by);
}

export function readStats(all: readonly Counters[]): ReadStats {
  const hits = new Map<string, number>();
  const misses = new Map<MissReason, number>();
  for (const counters of all) {
    if (counters.memoryHits > 0) count(hits, 'memory', counters.memoryHits);
    for (const [tier, n] of counters.lowerHits) count(hits, tier, n);
    for (const [reason, n] of counters.misses) count(misses, reason, n);
  }
  const sum = (numbers: Iterable<number>) => [...numbers].reduce((a, b) => a + b, 0);
  const total = (field: Exclude<keyof Counters & keyof ReadStats, 'misses'>) =>
    sum(all.map((counters) => counters[field]));
  return {
    hits: sum(hits.values()),
    hitsByTier: Object.fromEntries(hits),
    staleHits: total('staleHits'),
    similarHits: total('similarHits'),
    misses: sum(misses.values()),
    missesByReason: Object.fromEntries(misses),
    loads: total('loads'),
    failedLoads: total('failedLoads'),
    sharedLoads: total('sharedLoads'),
    originTimeSaved: total('originTimeSaved'),
  };
}
