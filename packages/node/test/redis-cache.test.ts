import { ChangeNotLoggedError, createCache, type NodeCacheOptions, type Tier } from '@ragtier/node';
import { Cluster, Redis } from 'ioredis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { hasRedis, startCluster, startProxy, startSentinelSet } from '../../../test/support/redis-server.ts';
import { keysOf, ownRedis, soon } from './redis-support.ts';

/** A corpus in which each query finds the document of the same name. */
function corpus() {
  const texts = new Map<string, string>();
  const retrieve = async (id: string) => [{ id, text: texts.get(id) ?? 'first' }];

  /** The timeout is generous, so that a loaded machine is not taken for a dead Redis. */
  function instance(connection: string | Redis | Cluster, options: Partial<NodeCacheOptions> = {}) {
    const redis = { connection, timeout: 2000 };
    const cache = createCache({
      name: 'kb',
      redis,
      sqlite: false,
      indexLag: 0,
      strategy: 'active',
      ...options,
    });
    onTestFinished(() => cache.close());
    const errors: string[] = [];
    cache.on('error', ({ error }) => errors.push(String(error)));
    const search = cache.retriever('docs', retrieve, { documents: (hits) => hits.map(({ id }) => id) });
    return {
      cache,
      search,
      errors,
      text: async (id: string) => (await search(id))[0].text,
      source: async (id: string) => (await search.lookup(id)).source,
    };
  }
  return { texts, instance };
}

async function ownProxy(port: number) {
  const proxy = await startProxy(port);
  onTestFinished(proxy.stop);
  return proxy;
}

const ids = Array.from({ length: 200 }, (_, n) => `doc-${n}`);

describe.skipIf(!hasRedis)('a cache whose Redis fails', () => {
  it('starts without Redis, outlives its stopping, and uses it whenever it is there', async () => {
    const server = await ownRedis();
    await server.kill();
    const { cache, text, source, errors } = corpus().instance(server.url, { memory: false });
    for (const id of ['at-start', 'mid-run']) {
      expect(await text(id)).toBe('first');
      expect(cache.stats().tiers.redis.available).toBe(false);
      await server.start();
      await expect.poll(() => source(id), soon).toBe('redis');
      await cache.flush();
      await server.kill();
    }
    expect(errors[0]).toMatch(/ECONNREFUSED/);
  });

  it('opens the breaker while Redis is frozen, sends it nothing more, and recovers', async () => {
    const server = await ownRedis();
    const { cache, text, source, errors } = corpus().instance(server.url, {
      memory: false,
      redis: server.url,
    });
    await expect.poll(() => source('a'), soon).toBe('redis');
    await cache.flush();
    server.freeze();
    expect(await text('a')).toBe('first');
    expect(cache.stats().tiers.redis.available).toBe(false);
    expect(errors.join()).toMatch(/did not answer/);
    expect(await Promise.all(ids.map(source))).toEqual(ids.map(() => 'origin'));
    server.thaw();
    await expect.poll(() => source('a'), soon).toBe('redis');
    expect(await keysOf(server, '*:e:*')).toHaveLength(1);
  });

  it('serves, changes and erases while Redis is full', async () => {
    const server = await ownRedis();
    const { texts, instance } = corpus();
    const [one, other] = [instance(server.url), instance(server.url)];
    await one.text('a');
    await one.cache.flush();
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    await one.text('b');
    await one.cache.flush();
    expect(one.cache.stats().tiers.redis).toMatchObject({
      available: true,
      lastError: expect.stringMatching(/OOM/),
    });
    expect(await other.source('a')).toBe('redis');
    texts.set('a', 'second');
    await one.cache.documents.updated('a');
    await one.cache.flush();
    expect(await keysOf(server, '*:e:*')).toEqual([]);
    await expect.poll(() => other.text('a'), soon).toBe('second');
  });

  it('warns once of a wrong password, without showing it', async () => {
    const server = await ownRedis({ requirepass: 'right-secret' });
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const cache = createCache({
      name: 'kb',
      redis: server.url.replace('//', '//:wrong-secret@'),
      sqlite: false,
    });
    for (const id of ids) expect(await cache.getOrLoad(id, () => id)).toBe(id);
    await expect(cache.documents.removed('a')).rejects.toThrow(/WRONGPASS/);
    await cache.close();
    expect(warn).toHaveBeenCalledTimes(1);
    const shown = JSON.stringify([warn.mock.calls, cache.stats()]);
    expect(shown).toContain('WRONGPASS');
    expect(shown).not.toContain('secret');
  });

  it('forgets what it holds when Redis is flushed, since changes may be lost', async () => {
    const server = await ownRedis();
    const proxy = await ownProxy(server.port);
    const { texts, instance } = corpus();
    const [one, other] = [instance(server.url), instance(proxy.url)];
    await other.text('a');
    proxy.cut();
    texts.set('a', 'second');
    await one.cache.documents.updated('a');
    await server.call('FLUSHALL');
    proxy.restore();
    await expect.poll(() => other.text('a'), soon).toBe('second');
  });

  it('drops an answer whose change was lost in a Sentinel failover', async () => {
    const { master, replica, options, promoted, stop } = await startSentinelSet();
    onTestFinished(stop);
    const { texts, instance } = corpus();
    const connection = new Redis({ ...options, lazyConnect: true });
    const one = instance(connection);
    await one.text('a');
    await expect.poll(() => keysOf(replica, '*:e:*'), soon).toHaveLength(1);
    replica.freeze();
    await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
    texts.set('a', 'second');
    await one.cache.documents.updated('a');
    await one.cache.close();
    await master.kill();
    replica.thaw();
    await promoted();
    expect(await keysOf(replica, '*:e:*')).toHaveLength(1);
    const next = instance(connection, { memory: false });
    expect(await next.text('a')).toBe('second');
    await expect.poll(() => next.source('a'), soon).toBe('redis');
  }, 90_000);
});

describe.skipIf(!hasRedis)('instances that share a Redis', () => {
  it('follow a change, whether they were running or start later', async () => {
    const { url } = await ownRedis();
    const { texts, instance } = corpus();
    const [one, other] = [instance(url), instance(url)];
    await one.text('a');
    await one.cache.flush();
    expect([await other.source('a'), await other.source('a')]).toEqual(['redis', 'memory']);
    texts.set('a', 'second');
    await one.cache.documents.updated('a');
    expect(await instance(url).text('a')).toBe('second');
    await expect.poll(() => other.text('a'), soon).toBe('second');
  });

  it('catch up after being cut off, and log a change made meanwhile', async () => {
    const server = await ownRedis();
    const proxy = await ownProxy(server.port);
    const { texts, instance } = corpus();
    const [one, other] = [instance(server.url), instance(proxy.url)];
    for (const id of 'ab') await Promise.all([one.text(id), other.text(id)]);
    await Promise.all([one.cache.flush(), other.cache.flush()]);
    proxy.cut();
    texts.set('a', 'second').set('b', 'second');
    await one.cache.documents.updated('a');
    await expect(other.cache.documents.updated('b')).rejects.toThrow(ChangeNotLoggedError);
    expect([await other.text('b'), await one.text('b')]).toEqual(['second', 'first']);
    proxy.restore();
    await expect.poll(() => other.text('a'), soon).toBe('second');
    await expect.poll(() => one.text('b'), soon).toBe('second');
    expect(await other.text('b')).toBe('second');
  });

  it('leave neither entry nor index after writes in the middle of a purge', async () => {
    const server = await ownRedis();
    const { instance } = corpus();
    const [one, other] = [instance(server.url), instance(server.url)];
    await Promise.all(ids.map(one.text));
    await one.cache.flush();
    await one.cache.documents.removed(ids);
    await Promise.all([one.cache.flush(), Promise.all(ids.map(other.text)).then(() => other.cache.flush())]);
    await one.cache.documents.removed(ids);
    await one.cache.flush();
    expect(await keysOf(server, '*:e:*')).toEqual([]);
    expect(await keysOf(server, '*index*')).toEqual([]);
  });

  it('batch, invalidate and clear on a three-master Cluster', async () => {
    const { servers, nodes, stop } = await startCluster();
    onTestFinished(stop);
    const { instance } = corpus();
    const connection = new Cluster(nodes, { lazyConnect: true });
    const [one, other] = [instance(connection), instance(connection, { memory: false })];
    const stored = () => Promise.all(servers.map(async (node) => (await keysOf(node, '*:e:*')).length));
    await Promise.all(ids.map(one.text));
    await one.cache.flush();
    expect(await stored()).not.toContain(0);
    expect(await Promise.all(ids.map(other.source))).toEqual(ids.map(() => 'redis'));
    await other.cache.flush();
    await other.cache.documents.removed(ids.slice(50));
    await other.cache.flush();
    expect((await stored()).reduce((sum, count) => sum + count)).toBe(50);
    await expect.poll(() => one.search.peek('doc-50'), soon).toBeUndefined();
    await one.cache.clear();
    await one.cache.flush();
    expect([await stored(), one.errors, other.errors]).toEqual([[0, 0, 0], [], []]);
  });
});

describe.skipIf(!hasRedis)('a miss in Redis', () => {
  it('looks a second time only if another load may have ended meanwhile', async () => {
    const { url } = await ownRedis();
    const { instance } = corpus();
    const other = instance(url);
    let looks = 0;
    let afterLook: (() => Promise<unknown>) | undefined;
    const watched = (tier: Tier): Tier =>
      new Proxy(tier, {
        get(target, name) {
          if (name !== 'get') return target[name]?.bind?.(target) ?? target[name];
          return (keys) => target.get(keys).finally(() => looks++ === 1 && afterLook?.());
        },
      });
    const { source } = instance(url, { tiers: (tiers) => tiers.map(watched) });
    expect([await source('cold'), looks]).toEqual(['origin', 1]);
    afterLook = () => other.text('raced').then(other.cache.flush);
    expect([await source('raced'), looks]).toEqual(['redis', 3]);
  });
});
