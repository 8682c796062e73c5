import { createCache } from '@ragtier/node';
import type { Contender, Params, Setup } from './contender.ts';

export function open({ memory, memoryEntries, redis, sqlite, load, citedBy }: Setup): Contender {
  const cache = createCache({
    name: 'bench',
    memory: memory ? { ...(memoryEntries && { maxEntries: memoryEntries }) } : false,
    redis: redis ?? false,
    sqlite: sqlite ? { path: sqlite } : false,
    documents: citedBy,
    ...(memory === 'shared' && { values: 'frozen' }),
  });
  return {
    cache,
    read: (key) => cache.getOrLoad(key, () => load(key)),
    get: (key) => cache.get(key),
    search: cache.retriever('faq', (query, _: Params) => load(query), { documents: citedBy }),
    updated: (id) => cache.documents.updated(id),
    expireAll: () => cache.expireAll(),
    close: () => cache.close(),
  };
}
