import type { Cache } from '@ragtier/node';

/** The stack that a side is asked to build. A tier that is not named is left out. */
export interface Stack {
  /** Whether each caller gets a value of its own, or all share one. */
  readonly memory?: 'copy' | 'shared';
  readonly memoryEntries?: number;
  readonly redis?: string;
  readonly sqlite?: string;
  /** Pipelining helps a peer with many callers, and slows it with one. */
  readonly oneCaller?: boolean;
  /** Peers: give up on Redis after this many ms, where that can be set. */
  readonly timeout?: number;
}

export interface Setup<Value = unknown> extends Stack {
  load(key: string): Promise<Value>;
  citedBy(value: Value): string[];
}

export interface Params {
  topK: number;
  filter: { language: string; published: boolean };
}

export interface Contender {
  /** The library's own read-through call. */
  read(key: string): Promise<unknown>;
  /** A read with no loader. */
  get(key: string): Promise<unknown>;
  /** A read-through call that builds its key. */
  search(query: string, params: Params): Promise<unknown>;
  /** Only where documents are tracked. */
  updated?(documentId: string): Promise<unknown>;
  /** The library's way to outdate everything. */
  expireAll(): Promise<unknown>;
  close(): Promise<unknown>;
  /** Ours alone. The peers have no writes to wait for: theirs end before a read does. */
  readonly cache?: Cache;
}

/** A peer's module. `read` is given the key to store under, and the one to load. */
export type OpenPeer = (
  setup: Setup,
  tags: boolean,
) => Promise<Omit<Contender, 'read' | 'search'> & { read(key: string, query?: string): Promise<unknown> }>;

export const TTL_SECONDS = 3600;
export const MEMORY_ENTRIES = 10_000;
