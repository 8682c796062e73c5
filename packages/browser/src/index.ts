import type { Cache, CacheOptions } from '@ragtier/core';
import { buildCache } from '@ragtier/core/backend';
import type { FeedOptions } from './feed/option.js';
import { browserRuntime, type IndexedDbOptions, type SqlJsOptions } from './runtime.js';

export * from '@ragtier/core';
export type { FeedOptions, IndexedDbOptions, SqlJsOptions };

export interface BrowserCacheOptions extends CacheOptions {
  /** The warm tier, in a Web Worker that starts when memory first overflows. `false` leaves it out. */
  readonly sqlJs?: SqlJsOptions | false;
  /** The tier that outlives the page. `false` leaves it out, and changes then reach no other tab. */
  readonly indexedDB?: IndexedDbOptions | false;
  /** The URL of the server's `changeFeed`, whose changes this cache then follows. */
  readonly feed?: string | URL | FeedOptions | false;
  /** For Node. Ignored here, so that a client and a server can share their options. */
  readonly redis?: unknown;
  /** For Node. Ignored here. */
  readonly sqlite?: unknown;
}

/** A cache over memory, sql.js and IndexedDB. It opens nothing until it is used; on a server it is memory alone. */
export function createCache(options: BrowserCacheOptions): Cache {
  return buildCache(options, browserRuntime);
}
