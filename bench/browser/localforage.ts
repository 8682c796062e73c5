import localforage from 'localforage';
import type { Chunk } from '../harness/workload.ts';
import { cites, type OpenStore } from './store.ts';

export const open: OpenStore = (name) => {
  const store = localforage.createInstance({ name, driver: localforage.INDEXEDDB });
  return {
    get: (key) => store.getItem(key),
    set: (key, value) => store.setItem(key, value),
    async erase(id) {
      const citing: string[] = [];
      await store.iterate((value: Chunk[], key) => void (cites(value, id) && citing.push(key)));
      await Promise.all(citing.map((key) => store.removeItem(key)));
    },
  };
};
