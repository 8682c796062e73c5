import { createCache } from '@ragtier/browser';
import { type Chunk, citedBy } from '../harness/workload.ts';
import type { OpenStore } from './store.ts';

export const open: OpenStore = (name, top) => {
  const cache = createCache({
    name,
    documents: (value) => citedBy(value as Chunk[]),
    ...(top && { memory: false }),
    ...(top === 'indexedDB' && { sqlJs: false }),
  });
  return {
    cache,
    get: cache.get,
    set: cache.set,
    erase: (id) => cache.documents.removed(id).then(cache.flush),
  };
};
