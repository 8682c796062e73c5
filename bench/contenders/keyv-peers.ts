// cacheable and cache-manager, on the quickest Keyv stores: lru-cache with no serializer, and plain JSON.
import KeyvRedis from '@keyv/redis';
import { Keyv } from 'keyv';
import { LRUCache } from 'lru-cache';
import { MEMORY_ENTRIES, type OpenPeer, type Stack, TTL_SECONDS } from './contender.ts';

const ttl = TTL_SECONDS * 1000;

function keyv(store: unknown, json: boolean): Keyv {
  const made = new Keyv({ store, useKeyPrefix: false });
  made.serialize = json ? JSON.stringify : undefined;
  made.deserialize = json ? JSON.parse : undefined;
  return made.on('error', () => {});
}

async function storesOf({ memory, memoryEntries = MEMORY_ENTRIES, redis }: Stack): Promise<Keyv[]> {
  const stores = memory ? [keyv(new LRUCache({ max: memoryEntries }), memory === 'copy')] : [];
  if (!redis) return stores;
  const adapter = new KeyvRedis(redis);
  await adapter.getClient();
  return [...stores, keyv(adapter, true)];
}

export const openCacheable: OpenPeer = async (setup, tags) => {
  const { Cacheable } = await import('cacheable');
  const { load, citedBy } = setup;
  const [primary, secondary] = await storesOf(setup);
  const cache = new Cacheable({ primary, secondary, ttl, tags });
  cache.on('error', () => {});
  function readAndTag(key: string, query = key) {
    // The tags are read only once the value is loaded.
    const options: { tags?: string[] } = {};
    const loadAndTag = async () => {
      const value = await load(query);
      options.tags = citedBy(value);
      return value;
    };
    return cache.getOrSet(key, loadAndTag, options);
  }
  return {
    read: tags ? readAndTag : (key, query = key) => cache.getOrSet(key, () => load(query)),
    get: (key) => cache.get(key),
    ...(tags && { updated: (id) => cache.tags.invalidateTag(id) }),
    expireAll: () => cache.clear(),
    close: () => cache.disconnect(),
  };
};

export const openCacheManager: OpenPeer = async (setup) => {
  const { createCache } = await import('cache-manager');
  const cache = createCache({ stores: await storesOf(setup), ttl });
  return {
    read: (key, query = key) => cache.wrap(key, () => setup.load(query)),
    get: (key) => cache.get(key),
    expireAll: () => cache.clear(),
    close: () => cache.disconnect(),
  };
};
