import { adaptive, type EvictionPolicy, lru } from '@ragtier/core';
import { optimalHits } from './optimum.js';
import { meanOf, sampleOf, type Trace } from './trace.js';

/** Shares of requests that memory alone would answer, with results of equal size that never expire. */
export interface CurvePoint {
  readonly bytes: number;
  readonly entries: number;
  readonly adaptive: number;
  readonly lru: number;
  readonly optimum: number;
  /** The share of keys that was played. */
  readonly sampleRate: number;
}

const POINTS = 8;
const LARGEST = 2 ** 30;
/** A smaller cache is no fair model of a large one. */
const FEWEST_SAMPLED_ENTRIES = 500;

function countMisses({ keys, hashes }: Trace, policy: EvictionPolicy, maxEntries: number): number {
  const evictor = policy.create<number>({ maxEntries, maxBytes: Infinity });
  const tickets = new Map<number, unknown>();
  let misses = 0;
  for (const key of keys) {
    const ticket = tickets.get(key);
    if (ticket !== undefined) {
      evictor.hit(ticket);
      continue;
    }
    misses++;
    tickets.set(key, evictor.add(key, (hashes[key] as number) | 0, 1));
    if (tickets.size > maxEntries) tickets.delete(evictor.evict() as number);
  }
  return misses;
}

/** Halves the size, from one that holds every result. `leastRate` is the smallest share of keys to sample. */
export function hitRatioCurve(trace: Trace, leastRate: number): CurvePoint[] {
  const cost = meanOf(trace.costs);
  const top = Math.min(LARGEST, 2 ** Math.ceil(Math.log2(cost * trace.costs.length)));
  const sizes = Array.from({ length: POINTS }, (_, step) => top / 2 ** (POINTS - 1 - step));
  return sizes
    .filter((bytes) => bytes >= cost)
    .map((bytes) => {
      const entries = Math.floor(bytes / cost);
      const sampleRate = Math.min(1, Math.max(leastRate, FEWEST_SAMPLED_ENTRIES / entries));
      const sample = sampleOf(trace, sampleRate);
      const room = Math.round(entries * sampleRate);
      // Misses are scaled, not hits: whether the few hottest keys are in the sample then hardly matters.
      const share = (misses: number) => Math.max(0, 1 - misses / sampleRate / trace.keys.length);
      return {
        bytes,
        entries,
        adaptive: share(countMisses(sample, adaptive(), room)),
        lru: share(countMisses(sample, lru(), room)),
        optimum: share(sample.keys.length - (optimalHits(sample.keys, [room])[0] as number)),
        sampleRate,
      };
    });
}
