import type { Stamp } from '@ragtier/core';
import type { DBSchema, IDBPDatabase, IDBPTransaction, StoreNames } from 'idb';

/** Raise it with any change to what is stored. An older database is emptied; a newer one is left alone. */
export const VERSION = 1;

export const databaseName = (cacheName: string): string => `ragtier:${cacheName}`;

export interface StoredEntry {
  readonly bytes: ArrayBuffer;
  readonly keepUntil: number;
  /** The catalog page that lists it. */
  readonly page: number;
}

/** Lists up to 64 entries. It is flat because cloning an object for each makes a scan several times slower. */
export interface StoredPage {
  readonly id: number;
  /** Its place in the queue for eviction. */
  readonly turn: number;
  /** The earliest `keepUntil` on the page. */
  readonly soonest: number;
  /** Separated by spaces. */
  readonly keys: string;
  readonly numbers: Float64Array;
}

/** The low 16 bits of each tag on a page: an eighth of its size, and enough to rule most pages out. */
export interface Digest {
  readonly id: number;
  readonly tags: Uint16Array;
}

export interface Totals {
  entries: number;
  bytes: number;
  /** The page that is being filled. */
  openPage: number;
  /** The last number given out as a page's id or turn. */
  counter: number;
}

/** The log holds the records at positions above `after`, up to `position`. */
export interface LogState extends Stamp {
  readonly after: number;
  readonly bytes: number;
}

/** Consecutive records of the log, stored under the position of the last. */
export interface Segment {
  readonly after: number;
  readonly records: readonly string[];
}

/** How far the server's change feed has been copied into the log. */
export interface Bookmark {
  readonly url: string;
  readonly series: string;
  readonly cursor: string;
  /** When the copy was last known to be complete, by this browser's clock. */
  readonly asOf: number;
}

export interface Schema extends DBSchema {
  entries: { key: string; value: StoredEntry };
  pages: { key: number; value: StoredPage; indexes: { turn: number; soonest: number } };
  digests: { key: number; value: Digest };
  notes: { key: 'totals' | 'erasedThrough'; value: Totals | Stamp };
  /** The state is under 0, a bookmark under -1. The log has its own store, so that it need not wait for entries. */
  changes: { key: number; value: LogState | Segment | Bookmark };
}

export type Store = StoreNames<Schema>;
export type Transaction<Mode extends IDBTransactionMode> = IDBPTransaction<Schema, Store[], Mode>;

export const TIER_STORES: Store[] = ['entries', 'pages', 'digests', 'notes'];
export const ALL_STORES: Store[] = [...TIER_STORES, 'changes'];

export function createStores(database: IDBPDatabase<Schema>): void {
  for (const store of [...database.objectStoreNames]) database.deleteObjectStore(store);
  for (const store of ['entries', 'notes', 'changes'] as const) database.createObjectStore(store);
  database.createObjectStore('digests', { keyPath: 'id' });
  const pages = database.createObjectStore('pages', { keyPath: 'id' });
  pages.createIndex('turn', 'turn');
  pages.createIndex('soonest', 'soonest');
}

/** Any script on the origin can write to the database, so what comes out of it is checked. */
export const hasNumbers = <T>(value: unknown, ...fields: (keyof T & string)[]): value is T =>
  fields.every((field) => typeof (value as T | null | undefined)?.[field] === 'number');
