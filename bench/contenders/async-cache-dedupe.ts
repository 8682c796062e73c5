import { createCache } from 'async-cache-dedupe';
import { MEMORY_ENTRIES, type OpenPeer, TTL_SECONDS } from './contender.ts';
import { connect } from './ioredis.ts';

interface Request {
  key: string;
  query: string;
}

/** It has one store at a time: Redis if there is one, else memory. */
export const open: OpenPeer = async (setup, tags) => {
  const { memory, memoryEntries = MEMORY_ENTRIES, load, citedBy } = setup;
  const client = await connect(setup);
  const cache = createCache({
    ttl: TTL_SECONDS,
    storage: client
      ? { type: 'redis', options: { client, invalidation: tags && { referencesTTL: TTL_SECONDS } } }
      : { type: 'memory', options: { size: memoryEntries, invalidation: tags } },
    ...(!client &&
      memory === 'copy' && { transformer: { serialize: JSON.stringify, deserialize: JSON.parse } }),
  }).define(
    'read',
    {
      serialize: ({ key }: Request) => key,
      ...(tags && { references: (_request: Request, _key: string, value: unknown) => citedBy(value) }),
    },
    ({ query }: Request) => load(query),
  );
  return {
    read: (key, query = key) => cache.read({ key, query }),
    get: (key) => cache.get('read', `read~${key}`),
    ...(tags && { updated: (id) => cache.invalidateAll(id) }),
    expireAll: () => cache.clear(),
    close: async () => client?.disconnect(),
  };
};
