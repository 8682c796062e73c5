// How soon a change takes effect, and what it costs.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { openContender, tracking } from '../contenders/index.ts';
import { type Case, OURS, row, sidesOf, type Trial } from '../harness/case.ts';
import { sharedNow } from '../harness/processes.ts';
import { newStore, type Store, sharedStores, withoutRedis } from '../harness/resources.ts';
import { LEVEL } from '../harness/results.ts';
import { inWaves, quantile, range, summary, timed } from '../harness/timing.ts';
import type { Workload } from '../harness/workload.ts';
import { startInstance } from './instances.ts';
import { cacheOf, fill, openCounted } from './trials.ts';

/** From the start of the call in one process until it has taken effect in another. */
async function propagation(store: Store): Promise<Trial> {
  const stack = { memory: 'copy', ...(await newStore(store)) } as const;
  const cache = cacheOf((await openCounted(OURS, stack)).contender);
  const other = await startInstance(OURS, stack);
  await cache.get('opens the stores');
  await other((instance) => instance.read('0', 1));
  return {
    async round(ms) {
      const delays: number[] = [];
      for (const n of range(Math.min(ms, 200))) {
        await other((instance) => instance.expectChange());
        // Keeps the changes out of step with any polling.
        await sleep((n * 7) % 23);
        const start = sharedNow();
        await cache.documents.updated('doc-0');
        delays.push((await other((instance) => instance.arrival())) - start);
        assert.equal(await other((instance) => instance.read('0', 1)), 1, 'The old result was served.');
      }
      return { median: { value: quantile(delays, 0.5) }, p99: { value: quantile(delays, 0.99) } };
    },
  };
}

/** Each document is cited by ten entries, however many entries there are. */
const citations: Workload<string[]> = {
  keyOf: String,
  answer: (key) => range(10, Number(key)).map((n) => `doc-${n}`),
  citedBy: (ids) => ids,
};

async function holding(entries: number, store: Store) {
  const { contender } = await openCounted(OURS, { memory: 'copy', ...(await newStore(store)) }, citations);
  await fill(contender, range(entries).map(citations.keyOf));
  return { cache: cacheOf(contender), times: [] as number[] };
}

async function changeCost(store: Store): Promise<Trial> {
  const [small, large] = [await holding(1000, store), await holding(100_000, store)];
  return {
    async round() {
      for (const n of range(90)) {
        for (const { cache, times } of n % 2 ? [small, large] : [large, small]) {
          const key = `${n * 10}`;
          assert(await cache.get(key), 'An entry is missing.');
          times.push(await timed(() => cache.documents.updated(`doc-${key}`)));
          assert.equal(await cache.get(key), undefined, 'The old result was served.');
          await cache.flush();
        }
      }
      const ids = range(50_000, 50_000).map((n) => `doc-${n}`);
      const bulk = await timed(() => large.cache.documents.removed(ids));
      const erased = bulk + (await timed(large.cache.flush));
      assert.equal(await large.cache.get('75000'), undefined, 'The old result was served.');
      const times = { small: summary(small.times), large: summary(large.times) };
      const growth = { value: times.large.value / times.small.value };
      return { ...times, growth, bulk: { value: bulk }, erased: { value: erased } };
    },
  };
}

/** The log keeps 100,000 changes. One more, and the entry from before them could not be vouched for. */
const FULL_LOG = 99_990;

async function catchUp(store: Store): Promise<Trial> {
  const stack = await newStore(store);
  const { contender } = await openCounted(OURS, stack);
  const cache = cacheOf(contender);
  await fill(contender, ['0']);
  await inWaves(FULL_LOG, (n) => cache.documents.updated(`uncited-${n}`));
  assert(cache.stats().changeLog.position >= FULL_LOG, 'The log is not full.');
  await cache.close();
  return {
    async round() {
      const newcomer = cacheOf((await openCounted(OURS, stack)).contender);
      const value = await timed(async () => {
        for (let tries = 0; !(await newcomer.get('0')); tries++) {
          assert(tries < 5000, 'The stored entry was never served.');
          await sleep(1);
        }
      });
      assert(newcomer.stats().changeLog.position >= FULL_LOG, 'It served before it had caught up.');
      await newcomer.close();
      return { time: { value } };
    },
  };
}

const staleAfterRace: Case = {
  name: 'change-during-load',
  skip: withoutRedis,
  rounds: 1,
  rows: [row('stale', 'Old answers after a change during a load, in 20 tries', '', { atMost: 0 })],
  sides: sidesOf([OURS, ...tracking], async (name) => {
    let version = 0;
    let duringLoad: (() => Promise<void>) | undefined;
    async function load(key: string) {
      const found = { key, version };
      const interruption = duringLoad;
      duringLoad = undefined;
      await interruption?.();
      return found;
    }
    const stack = { memory: 'shared', ...(await newStore('redis')) } as const;
    const { read, updated } = await openContender(name, { ...stack, load, citedBy: () => ['doc'] });
    assert(updated);
    async function change() {
      version++;
      await updated?.('doc');
      await sleep(5);
    }
    return {
      async round() {
        let stale = 0;
        for (const n of range(20)) {
          duringLoad = change;
          await read(`key-${n}`);
          if (((await read(`key-${n}`)) as { version: number }).version !== version) stale++;
        }
        return { stale: { value: stale } };
      },
    };
  }),
};

export const changes: Case[] = [
  ...sharedStores.flatMap(({ store, title, skip }): Case[] => [
    {
      name: `${store}-propagation`,
      skip,
      rounds: 1,
      rows: [
        row('median', `A change reaches another process through ${title}, median`, 'ms'),
        row('p99', `A change reaches another process through ${title}, p99`, 'ms', {
          atMost: store === 'redis' ? 10 : 100,
        }),
      ],
      sides: { [OURS]: () => propagation(store) },
    },
    {
      name: `${store}-change`,
      skip,
      rounds: 1,
      rows: [
        row('small', `A change call, 1,000 entries in ${title}`, 'ms'),
        row('large', `A change call, 100,000 entries in ${title}`, 'ms'),
        row('growth', `A change call in ${title}, 100,000 entries against 1,000`, 'times', {
          atMost: 1 / LEVEL,
        }),
        row('bulk', `50,000 ids in one call, 100,000 entries in ${title}`, 'ms', { atMost: 1000 }),
        row('erased', `The same, until their results are erased from ${title}`, 'ms'),
      ],
      sides: { [OURS]: () => changeCost(store) },
    },
    {
      name: `${store}-catch-up`,
      skip,
      rounds: 3,
      rows: [
        row('time', `A new instance's first hit, behind a full log in ${title}`, 'ms', { atMost: 1000 }),
      ],
      sides: { [OURS]: () => catchUp(store) },
    },
  ]),
  staleAfterRace,
];
