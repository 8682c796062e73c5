import { setTimeout as sleep } from 'node:timers/promises';
import {
  type RedisServer,
  startCluster,
  startProxy,
  startRedis,
  startSentinelSet,
} from '../support/redis-server.ts';
import { pick, type Random } from './corpus.ts';

type Host = { host: string; port: number };
export type RedisAddress = false | string | { nodes: Host[] } | { name: string; sentinels: Host[] };

/** Breaks something, awaits `aWhile()` if the trouble should last, and mends it. */
export type Fault = (aWhile: () => Promise<void>, random: Random) => Promise<unknown>;

export interface Deployment {
  redisFor(process: number): RedisAddress;
  readonly faults: Record<string, Fault>;
  stop(): Promise<unknown>;
}

export const lasting = async (begin: () => unknown, aWhile: () => Promise<void>, end: () => unknown) => {
  await begin();
  await aWhile();
  await end();
};

function serverFaults(choose: (random: Random) => RedisServer): Record<string, Fault> {
  const on =
    (fault: (server: RedisServer, aWhile: () => Promise<void>) => Promise<unknown>): Fault =>
    (aWhile, random) =>
      fault(choose(random), aWhile);
  const squeeze = (policy: string) =>
    on(async (server, aWhile) => {
      const used = Number(/used_memory:(\d+)/.exec(String(await server.call('INFO', 'memory')))?.[1]);
      await server.call('CONFIG', 'SET', 'maxmemory-policy', policy, 'maxmemory', Math.round(used * 0.6));
      await aWhile();
      await server.call('CONFIG', 'SET', 'maxmemory', 0);
    });
  return {
    'Redis flushed': on((server) => server.call('FLUSHALL')),
    'Redis frozen': on((server, aWhile) =>
      lasting(
        () => server.freeze(),
        aWhile,
        () => server.thaw(),
      ),
    ),
    'Redis evicting': squeeze('allkeys-random'),
    'Redis full': squeeze('noeviction'),
    'subscriptions cut': on((server) => server.call('CLIENT', 'KILL', 'TYPE', 'pubsub')),
  };
}

const restart = (server: RedisServer, aWhile: () => Promise<void>) =>
  lasting(
    () => server.kill(),
    aWhile,
    () => server.start(),
  );

/** Each process reaches Redis over a network of its own, so one can be cut off while the others go on. */
async function single(processes: number): Promise<Deployment> {
  const server = await startRedis();
  const proxies = await Promise.all(Array.from({ length: processes }, () => startProxy(server.port)));
  const network =
    (spoil: (proxy: (typeof proxies)[number], random: Random) => void): Fault =>
    async (aWhile, random) => {
      const proxy = pick(proxies, random);
      spoil(proxy, random);
      await aWhile();
      proxy.delay(0);
      proxy.restore();
    };
  return {
    redisFor: (process) => proxies[process]?.url ?? server.url,
    faults: {
      ...serverFaults(() => server),
      'Redis restarted': (aWhile) => restart(server, aWhile),
      'Redis restarted from a snapshot': (aWhile) =>
        lasting(
          () => server.call('SAVE'),
          aWhile,
          () => server.restart(),
        ),
      'network cut': network((proxy) => proxy.cut()),
      'network silent': network((proxy) => proxy.blackhole()),
      'network slow': network((proxy, random) => proxy.delay(20 + 200 * random())),
    },
    stop: () => Promise.all([server, ...proxies].map((part) => part.stop())),
  };
}

async function sentinel(): Promise<Deployment> {
  const set = await startSentinelSet();
  let { master, replica } = set;
  const namedPort = async () =>
    Number(((await set.sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')) as string[])[1]);
  // Only a dead master is replaced. One that lived on would split the brain, which the guarantees exclude.
  await set.sentinel.call('SENTINEL', 'SET', 'main', 'down-after-milliseconds', 60_000);

  return {
    redisFor: () => set.options,
    faults: {
      ...serverFaults(() => master),
      /** The replica is cut off first, so the failover loses changes that were acknowledged. */
      async failover(aWhile) {
        await master.call('ACL', 'SETUSER', 'default', '-psync', '-sync');
        await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
        await aWhile();
        await master.kill();
        while ((await namedPort()) !== replica.port) {
          await set.sentinel.call('SENTINEL', 'FAILOVER', 'main').catch(() => {});
          await sleep(200);
        }
        [master, replica] = [replica, master];
        await replica.start();
        await replica.call('REPLICAOF', master.host, master.port);
      },
    },
    stop: set.stop,
  };
}

async function cluster(): Promise<Deployment> {
  const { servers, nodes, stop } = await startCluster();

  async function moveSlotOf(key: string, from: RedisServer, to: RedisServer): Promise<void> {
    const slot = Number(await from.call('CLUSTER', 'KEYSLOT', key));
    const [fromId, toId] = [
      String(await from.call('CLUSTER', 'MYID')),
      String(await to.call('CLUSTER', 'MYID')),
    ];
    await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
    await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
    for (;;) {
      const keys = (await from.call('CLUSTER', 'GETKEYSINSLOT', slot, 20)) as string[];
      if (keys.length === 0) break;
      await from.call('MIGRATE', to.host, to.port, '', 0, 5000, 'REPLACE', 'KEYS', ...keys);
    }
    for (const server of new Set([to, from, ...servers]))
      await server.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
  }

  const reshard =
    (pattern: string): Fault =>
    async (_aWhile, random) => {
      const first = Math.floor(random() * servers.length);
      for (const [i] of servers.entries()) {
        const server = (next: number) => servers[(first + i + next) % servers.length] as RedisServer;
        const [key] = (await server(0).call('KEYS', pattern)) as string[];
        if (key) return moveSlotOf(key, server(0), server(1));
      }
    };
  return {
    redisFor: () => ({ nodes }),
    faults: {
      ...serverFaults((random) => pick(servers, random)),
      'Cluster master restarted': (aWhile, random) => restart(pick(servers, random), aWhile),
      'Cluster moved entries': reshard('*:e:*'),
      'Cluster moved the log': reshard('*:log'),
    },
    stop,
  };
}

/** Where the change log lives, in each phase of a run. */
export const DEPLOYMENTS = {
  sqlite: async (): Promise<Deployment> => ({ redisFor: () => false, faults: {}, stop: async () => {} }),
  redis: single,
  sentinel,
  cluster,
};

export type Phase = keyof typeof DEPLOYMENTS;
