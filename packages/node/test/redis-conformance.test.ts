import { changeLogConformance, lockConformance, sampleRecord, tierConformance } from '@ragtier/core/testing';
import { Cluster, Redis } from 'ioredis';
import { Cluster as Cluster5, Redis as Redis5 } from 'ioredis-5';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { hasRedis, startCluster, startRedis } from '../../../test/support/redis-server.ts';
import { eraseFully, held, LATER, open, soon } from './redis-support.ts';

describe.skipIf(!hasRedis)('Redis', () => {
  let server: Awaited<ReturnType<typeof startRedis>>;
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  beforeAll(async () => {
    [server, cluster] = await Promise.all([startRedis(), startCluster()]);
  });
  afterAll(() => Promise.all([server.stop(), cluster.stop()]));

  const lazyConnect = true;
  const awkward = { lazyConnect, keyPrefix: 'a[p]p*\\:', enableAutoPipelining: true, stringNumbers: true };
  const connections = {
    'a URL': () => server.url,
    'an ioredis 5 client': () => new Redis5(server.url, { lazyConnect }),
    'a client with a key prefix and other settings': () => new Redis(server.url, { ...awkward, db: 3 }),
    'a Cluster': () => new Cluster(cluster.nodes, { lazyConnect }),
    'an ioredis 5 Cluster with a key prefix': () => new Cluster5(cluster.nodes, awkward),
  };

  describe.each(Object.entries(connections))('through %s', (name, connection) => {
    describe('tier', () => tierConformance(it, (context) => open(connection(), context).tier));
    describe('change log', () =>
      changeLogConformance(it, (context) => open(connection(), context).changeLog));
    describe('lock', () => lockConformance(it, (context) => open(connection(), context).lock));

    it('counts hits across instances, until the count ends', async () => {
      const [one, other] = [open(connection(), { name }), open(connection(), { name })];
      expect(await one.hitCounter.add(['a', 'b', 'a'], 60_000)).toEqual([1, 1, 2]);
      expect(await other.hitCounter.add(['b', 'a'], 60_000)).toEqual([2, 3]);
      await one.hitCounter.add(['brief'], 30);
      await expect.poll(() => one.hitCounter.add(['brief'], 30), { timeout: 10_000 }).toEqual([1]);
    });
  });

  it('spreads entries over the masters of a Cluster, and erases them from all', async () => {
    const { tier } = open(connections['a Cluster'](), { name: 'spread' });
    const counts = (pattern: string) =>
      Promise.all(
        cluster.servers.map(async (node) => ((await node.call('KEYS', pattern)) as string[]).length),
      );
    for (const erasure of [{ by: 'all' }, { by: 'tag', tags: [1] }] as const) {
      await tier.set(Array.from({ length: 900 }, (_, n) => sampleRecord(`key-${n}`, { tags: [1] })));
      for (const count of await counts('*spread*:e:*')) expect(count).toBeGreaterThan(200);
      await eraseFully(tier, { ...erasure, before: LATER });
      expect(await counts('*spread*')).toEqual([0, 0, 0]);
    }
  });

  it('fails while a master of a Cluster is down, and recovers with it', async () => {
    const { tier } = open(connections['a Cluster']());
    const records = Array.from({ length: 64 }, (_, n) => sampleRecord(`key-${n}`, { tags: [1] }));
    await tier.set(records);
    await cluster.servers[1].kill();
    await expect(tier.set(records)).rejects.toThrow(/Redis Cluster/);
    await cluster.servers[1].start();
    await vi.waitFor(() => tier.set(records), soon);
    expect(await held(tier, ...records.map(({ key }) => key))).not.toContain(false);
  });
});
