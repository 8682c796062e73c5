import { createStore, delMany, entries, get, set } from 'idb-keyval';
import type { Chunk } from '../harness/workload.ts';
import { cites, type OpenStore } from './store.ts';

export const open: OpenStore = (name) => {
  const store = createStore(name, 'results');
  return {
    get: (key) => get(key, store),
    set: (key, value) => set(key, value, store),
    async erase(id) {
      const citing = (await entries<string, Chunk[]>(store)).filter(([, value]) => cites(value, id));
      await delMany(
        citing.map(([key]) => key),
        store,
      );
    },
  };
};
