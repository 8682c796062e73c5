import type { Cache } from '@ragtier/browser';
import type { Chunk } from '../harness/workload.ts';

/** A side in the browser. Each has a module that exports `open`, so that a page loads only its library. */
export interface Store {
  get(key: string): Promise<unknown>;
  set(key: string, value: Chunk[]): Promise<unknown>;
  /** Erases every result that cites the document. */
  erase?(documentId: string): Promise<unknown>;
  /** Ours alone. */
  readonly cache?: Cache;
}

/** `top` leaves out our tiers above it. The peers have only IndexedDB. */
export type OpenStore = (name: string, top?: 'sqlJs' | 'indexedDB') => Store;

export const cites = (value: Chunk[], documentId: string) => value.some(({ docId }) => docId === documentId);
