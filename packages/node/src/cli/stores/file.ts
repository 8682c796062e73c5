import { existsSync, realpathSync } from 'node:fs';
import { SqlStore } from '@ragtier/core/backend';
import { type Connect, loadBinding } from '../../sqlite/binding.js';
import { logBytes, readPage } from '../../sqlite/log-table.js';
import { inspect, type Owner } from '../../sqlite/schema.js';
import type { Store } from './store.js';

export interface FileStore extends Store, Owner {}

const UNUSABLE = {
  nothing: 'is empty',
  foreign: 'is not a ragtier cache',
  unknown: 'is not a ragtier cache, or is damaged',
  newer: 'was written by a newer ragtier',
  spoiled: 'is damaged or of an older format; the cache will start it afresh',
};

/** Opens a cache's file for reading. Unlike the cache, it never creates, repairs or replaces one. */
export async function openFile(location: string): Promise<FileStore> {
  if (!existsSync(location)) throw new Error(`There is no file ${location}.`);
  const path = realpathSync(location);
  const binding = await loadBinding();
  const connect: Connect = () => {
    // A read-only connection leaves the WAL files that it made behind, and any other folds in those it finds.
    const database = binding(path, { readonly: existsSync(`${path}-wal`) || existsSync(`${path}-journal`) });
    database.sql.exec('PRAGMA query_only = ON; PRAGMA busy_timeout = 5000');
    return database;
  };
  const contents = inspect(connect, path);
  if (contents.kind !== 'cache') throw new Error(`${location} ${UNUSABLE[contents.kind]}.`);
  const { sql, close } = connect(path);
  return {
    ...contents.owner,
    tier: 'sqlite',
    location,
    usage: async () => new SqlStore(sql, { maxBytes: Infinity, otherBytes: () => logBytes(sql) }).usage(),
    async find(id) {
      const [row] = sql.run<[Uint8Array, number]>('SELECT bytes, keep_until FROM entries WHERE key = ?', id);
      return row && { bytes: row[0], keptUntil: row[1] };
    },
    readLog: async (known) => sql.read(() => readPage(sql, known)),
    close: async () => close(),
  };
}
