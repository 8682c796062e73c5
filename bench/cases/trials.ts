// The two ways that speed is timed: reading what is stored, and storing what is not.
import assert from 'node:assert/strict';
import type { Contender, Stack } from '../contenders/contender.ts';
import { type Name, openContender } from '../contenders/index.ts';
import type { Trial } from '../harness/case.ts';
import { readCorpus } from '../harness/corpus.ts';
import { inWaves, range, throughput } from '../harness/timing.ts';
import { flat, pick, searchResults, type Workload } from '../harness/workload.ts';

export const english = () => searchResults(readCorpus());

/** Ours, opened by `openCounted`, with its whole API. */
export function cacheOf({ cache }: Contender) {
  assert(cache);
  return cache;
}

export const params = { topK: 10, filter: { language: 'en', published: true } };

/** A side in front of an origin that answers at once, and counts its loads. */
export async function openCounted(name: Name, stack: Stack, { answer, citedBy }: Workload = english()) {
  const origin = { loads: 0 };
  async function load(key: string) {
    origin.loads++;
    return answer(key);
  }
  return { origin, load, contender: await openContender(name, { ...stack, load, citedBy }) };
}

/** Reads every key, and waits until all are stored. */
export async function fill({ read, cache }: Pick<Contender, 'read' | 'cache'>, keys: readonly string[]) {
  await inWaves(keys.length, async (n) => {
    await read(pick(keys, n));
    if (n % 1024 === 0) await cache?.flush();
  });
  await cache?.flush();
}

export interface Hits {
  readonly stack: Stack;
  /** The tiers that may answer. */
  readonly from: readonly string[];
  readonly callers: number;
  readonly call?: 'get' | 'search';
  readonly workload?: Workload;
  readonly size?: number;
  /** Indexes of the keys to read. Default: each in turn. */
  readonly order?: Uint32Array;
}

export async function hitTrial(name: Name, hits: Hits): Promise<Trial> {
  const { stack, from, callers, call, workload = english() as Workload, size = 1000, order } = hits;
  const { contender, origin } = await openCounted(name, { ...stack, oneCaller: callers === 1 }, workload);
  const keys = flat(range(size).map(workload.keyOf));
  const readThrough = call === 'search' ? (key: string) => contender.search(key, params) : contender.read;
  await fill({ ...contender, read: readThrough }, keys);

  const read = call === 'get' ? contender.get : readThrough;
  const sequence = order ? Array.from(order, (n) => pick(keys, n)) : keys;
  const run = throughput((n) => read(pick(sequence, n)), callers);
  return {
    round: async (ms) => ({ rate: await run(ms) }),
    async check() {
      for (const key of range(50).map((n) => pick(keys, n * 997))) {
        const value = await read(key);
        assert.deepEqual(value, workload.answer(key), 'A hit gave the wrong value.');
        // The next check would see this, if the value were shared.
        if (stack.memory === 'copy' && Array.isArray(value)) value[0].text = 'changed by a caller';
      }
      assert.equal(origin.loads, size, 'Some reads were not hits.');
      // A peer is given no tier but those named.
      const tiers = Object.keys(contender.cache?.stats().hitsByTier ?? {});
      if (contender.cache) assert.deepEqual(tiers.sort(), from, `Hits came from ${tiers}.`);
    },
  };
}

/** Misses on new keys, until all are stored. */
export async function fillTrial(name: Name, stores: Stack, callers = 64): Promise<Trial> {
  const stack = { ...stores, oneCaller: callers === 1 };
  const workload = english();
  const { contender, origin } = await openCounted(name, stack, workload);
  const { contender: witness } = await openCounted(name, stack, workload);
  const run = throughput((n) => contender.read(workload.keyOf(n)), callers, contender.cache?.flush);
  let checked = 0;
  return {
    round: async (ms) => ({ rate: await run(ms) }),
    async check() {
      // Another instance looks, newest first, so that a write still on its way is caught.
      await inWaves(origin.loads - checked, async (age) => {
        const key = workload.keyOf(origin.loads - 1 - age);
        const value = await witness.get(key);
        assert(value, `Fill "${key}" was not stored.`);
        if (age % 64 === 0) assert.deepEqual(value, workload.answer(key), 'A fill stored the wrong value.');
      });
      checked = origin.loads;
    },
  };
}
