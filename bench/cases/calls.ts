// For the calls that no peer has: how long each takes, one at a time.
import assert from 'node:assert/strict';
import type { Cache, NodeCacheOptions } from '@ragtier/node';
import { type Case, type Figures, OURS, row } from '../harness/case.ts';
import { atEnd, newFile } from '../harness/resources.ts';
import { throughput } from '../harness/timing.ts';

export type Call = (n: number) => unknown;

/** The default stack, memory and SQLite, unless `options` says otherwise. */
export async function newCache(options?: Partial<NodeCacheOptions>): Promise<Cache> {
  const { createCache } = await import('@ragtier/node');
  const cache = createCache({ name: 'bench', sqlite: { path: newFile() }, ...options });
  atEnd(cache.close);
  return cache;
}

/** Makes the call once to store its result, and again to check that it then gives `expected` with no load. */
export async function asHit(cache: Cache, call: Call, expected: unknown): Promise<Call> {
  await call(0);
  await cache.flush();
  const { loads, hits } = cache.stats();
  assert.deepEqual(await call(0), expected);
  assert(cache.stats().loads === loads && cache.stats().hits > hits, 'The call was not a hit.');
  return call;
}

/** A case with a row for each call. Each is given a cache of its own, and sets itself up. */
export const timeCalls = (
  name: string,
  calls: Record<string, (cache: Cache) => Call | Promise<Call>>,
): Case => ({
  name,
  rows: Object.keys(calls).map((title) => row(title, title, 'ms')),
  sides: {
    async [OURS]() {
      const runs = new Map<string, ReturnType<typeof throughput>>();
      for (const [title, prepare] of Object.entries(calls)) {
        const cache = await newCache();
        runs.set(title, throughput(await prepare(cache), 1, cache.flush));
        // The first flush opens the file.
        await cache.flush();
      }
      return {
        async round(ms) {
          const figures: Figures = {};
          for (const [title, run] of runs) {
            const { value, p99 } = await run(ms / 3);
            figures[title] = { value: 1000 / value, p99 };
          }
          return figures;
        },
      };
    },
  },
});
