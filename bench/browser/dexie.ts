import { Dexie } from 'dexie';
import { type Chunk, citedBy } from '../harness/workload.ts';
import { cites, type OpenStore, type Store } from './store.ts';

/** An index makes erasing quick and writing slow, so Dexie runs both ways. */
export function openDexie(name: string, indexed: boolean): Store {
  const database = new Dexie(name, { cache: 'disabled' });
  database.version(1).stores({ results: indexed ? 'key, *documents' : 'key' });
  const table = database.table<{ key: string; value: Chunk[]; documents?: string[] }, string>('results');
  return {
    get: async (key) => (await table.get(key))?.value,
    set: (key, value) => table.put(indexed ? { key, value, documents: citedBy(value) } : { key, value }),
    erase: (id) =>
      (indexed ? table.where({ documents: id }) : table.filter(({ value }) => cites(value, id))).delete(),
  };
}

export const open: OpenStore = (name) => openDexie(name, false);
