// What the origin and the callers see when a key is cold, ids are unknown, much expires, or Redis fails.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { TTL_SECONDS } from '../contenders/contender.ts';
import { type Name, openContender, plainSides, sidesOn } from '../contenders/index.ts';
import { type Case, type Figures, row, sidesOf, type Trial } from '../harness/case.ts';
import { newRedis, newStore, type Store, sharedStores, withoutRedis } from '../harness/resources.ts';
import { inWaves, range } from '../harness/timing.ts';
import { startInstance } from './instances.ts';
import { english, fill, openCounted, params } from './trials.ts';

/** What the peers that can give up on Redis are set to. Ours keeps its default. */
const PEER_TIMEOUT = 100;

async function coldKey(name: Name, store: Store): Promise<Trial> {
  const stack = { memory: 'shared', ...(await newStore(store)) } as const;
  const instances: Awaited<ReturnType<typeof startInstance>>[] = [];
  // In turn, since bentocache's instances would race to create their table.
  while (instances.length < 4) instances.push(await startInstance(name, stack, 150));
  let keys = 0;
  return {
    async round() {
      const key = `${keys++}`;
      const loads = await Promise.all(instances.map((call) => call((instance) => instance.read(key, 50))));
      return { loads: { value: loads.reduce((a, b) => a + b) } };
    },
  };
}

async function unknownIds(name: Name): Promise<Trial> {
  const known = new Set(range(100_000).map((n) => `doc-${n}`));
  const answer = (id: string) => (known.has(id) ? { id } : null);
  const { contender, origin, load } = await openCounted(
    name,
    { memory: 'shared' },
    { keyOf: String, answer, citedBy: () => [] },
  );
  const byId = contender.cache?.byId('documents', load, { ids: () => known });
  await byId?.ready();
  const read = byId ?? contender.read;
  return {
    async round() {
      await inWaves(100_000, async (n) => assert(!(await read(`unknown-${n}`))));
      return { loads: { value: origin.loads } };
    },
    check: async () => assert.deepEqual(await read('doc-7'), { id: 'doc-7' }),
  };
}

const ALL_TTLS =
  "local all = redis.call('KEYS', '*') for i, key in ipairs(all) do all[i] = redis.call('PTTL', key) end return all";

async function expirySpread(name: Name): Promise<Trial> {
  const server = await newRedis();
  const { contender, load } = await openCounted(name, { redis: server.url });
  const keys = range(10_000).map(String);
  async function expiries(): Promise<number[]> {
    const search = contender.cache?.retriever('spread', load);
    if (search) return Promise.all(keys.map(async (key) => (await search.lookup(key)).expiresAt));
    await fill(contender, keys);
    return (await server.call('EVAL', ALL_TTLS, 0)) as number[];
  }
  return {
    async round() {
      const times = Float64Array.from(await expiries()).sort();
      assert.equal(times.length, keys.length);
      const slice = (TTL_SECONDS * 1000) / 100;
      let [first, fullest] = [0, 0];
      for (const [last, time] of times.entries()) {
        while (time - (times[first] as number) >= slice) first++;
        fullest = Math.max(fullest, last - first + 1);
      }
      return { share: { value: (100 * fullest) / times.length } };
    },
  };
}

async function frozenRedis(name: Name): Promise<Trial> {
  const server = await newRedis();
  const { keyOf, answer } = english();
  const { contender } = await openCounted(name, {
    memory: 'shared',
    redis: server.url,
    timeout: PEER_TIMEOUT,
  });
  let next = 0;
  await fill(
    contender,
    range(1000).map(() => keyOf(next++)),
  );
  return {
    async round(ms) {
      const waits: number[] = [];
      const waitsOnceOpen: number[] = [];
      let over = false;
      const callers = range(32).map(async () => {
        for (; !over; await sleep(10)) {
          const key = keyOf(next++);
          const isOpen = contender.cache?.stats().tiers.redis?.available === false;
          const start = performance.now();
          const value = await contender.read(key);
          const wait = performance.now() - start;
          assert.equal(JSON.stringify(value), JSON.stringify(answer(key)));
          waits.push(wait);
          if (isOpen) waitsOnceOpen.push(wait);
        }
      });
      async function outage() {
        await sleep(100);
        server.freeze();
        await sleep(Math.min(ms * 10, 2000));
        server.thaw();
        over = true;
      }
      await Promise.all([outage(), ...callers]);
      const longest = (times: number[]) => ({ value: Math.max(...times) });
      return {
        longest: longest(waits),
        ...(waitsOnceOpen.length > 0 && { onceOpen: longest(waitsOnceOpen) }),
      };
    },
  };
}

/** 1,000 callers, each with a query of its own, lose their results at once. */
async function stampede(name: Name): Promise<Trial> {
  const server = await newRedis();
  const { keyOf, answer, citedBy } = english();
  let [running, most] = [0, 0];
  async function load(key: string) {
    most = Math.max(most, ++running);
    await sleep(30);
    running--;
    return answer(key);
  }
  const contender = await openContender(name, {
    redis: server.url,
    timeout: 5 * PEER_TIMEOUT,
    load,
    citedBy,
  });
  const askAll = () => Promise.all(range(1000).map((n) => contender.search(keyOf(n), params)));
  async function after(figure: string, disaster: () => Promise<unknown>): Promise<Figures> {
    await askAll();
    await contender.cache?.flush();
    await disaster();
    most = 0;
    const answers = await Promise.race([
      askAll().catch(() => undefined),
      sleep(contender.cache ? 20_000 : 2000),
    ]);
    // A peer that fails its callers, or leaves them waiting, has no figure to compare.
    if (!answers) return {};
    assert.deepEqual(answers[999], answer(keyOf(999)));
    assert(most > 0, 'Nothing was loaded again.');
    return { [figure]: { value: most } };
  }
  return {
    round: async () => ({
      ...(await after('expired', contender.expireAll)),
      ...(await after('killed', () => server.kill())),
    }),
    check: () => server.restart(),
  };
}

const onRedis = { skip: withoutRedis, rounds: 1 };

export const shield: Case[] = [
  ...sharedStores.map(({ store, title, skip }) => ({
    name: `${store}-cold-key`,
    skip,
    rounds: 3,
    rows: [
      row('loads', `Loads for 4 processes × 50 callers on one cold key, sharing ${title}`, '', { atMost: 1 }),
    ],
    sides: sidesOf(sidesOn[store], (name) => coldKey(name, store)),
  })),
  {
    name: 'unknown-ids',
    rounds: 1,
    rows: [row('loads', 'Loads for 100,000 unknown ids', '', { atMost: 1000 })],
    sides: sidesOf(plainSides, unknownIds),
  },
  {
    name: 'expiry-spread',
    ...onRedis,
    rows: [row('share', '10,000 keys written at once: most expiries in any 1% of `ttl`', '%', { atMost: 7 })],
    sides: sidesOf(plainSides, expirySpread),
  },
  {
    name: 'redis-frozen',
    ...onRedis,
    rows: [
      row('longest', 'Redis frozen under load: slowest read', 'ms', { atMost: 250 }),
      // The target is no wait for Redis at all. This much is left for the event loop and the collector.
      row('onceOpen', 'Redis frozen under load: slowest read once the breaker is open', 'ms', { atMost: 20 }),
    ],
    sides: sidesOf(plainSides, frozenRedis),
  },
  {
    name: 'stampede',
    ...onRedis,
    rows: [
      row('expired', '`expireAll` under 1,000 callers: most loads at once', '', { atMost: 64 }),
      row('killed', 'Redis killed under 1,000 callers: most loads at once', '', { atMost: 64 }),
    ],
    sides: sidesOf(plainSides, stampede),
  },
];
