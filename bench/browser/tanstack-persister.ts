import type { Query } from '@tanstack/query-core';
import { experimental_createQueryPersister as createPersister } from '@tanstack/query-persist-client-core';
import { createStore, del, get, set } from 'idb-keyval';
import type { OpenStore } from './store.ts';

/** The persister alone, on idb-keyval as its docs suggest. It has no way to erase by a result's content. */
export const open: OpenStore = (name) => {
  const store = createStore(name, 'queries');
  const persister = createPersister({
    storage: {
      getItem: (key) => get(key, store),
      setItem: (key, value) => set(key, value, store),
      removeItem: (key) => del(key, store),
    },
  });
  return {
    get: (key) => persister.retrieveQuery(key),
    set: (key, data) =>
      persister.persistQuery({
        queryKey: [key],
        queryHash: key,
        state: { data, dataUpdatedAt: Date.now() },
      } as unknown as Query),
  };
};
