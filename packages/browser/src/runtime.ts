import type { Duration, Size, Tier } from '@ragtier/core';
import {
  type Check,
  label,
  portablePlatform,
  positiveDuration,
  type Runtime,
  sectionOrFalse,
  size,
} from '@ragtier/core/backend';
import { FeedLog } from './feed/feed-log.js';
import type { SharedStore } from './feed/local-copy.js';
import { absolute, feedOption } from './feed/option.js';
import { IndexedDbLog } from './indexed-db/change-log.js';
import { Database } from './indexed-db/database.js';
import { IndexedDbTier } from './indexed-db/tier.js';
import { SqlJsTier } from './sql-js/tier.js';
import { WebLock } from './tabs/web-lock.js';

const MB = 2 ** 20;

export interface IndexedDbOptions {
  /** For all tabs together. Default: 128 MB. */
  readonly maxBytes?: Size;
  /** Longest the tier keeps a copy. */
  readonly maxAge?: Duration;
}

export interface SqlJsOptions {
  /** For each tab. Default: 32 MB. */
  readonly maxBytes?: Size;
  /** Longest the tier keeps a copy. */
  readonly maxAge?: Duration;
  /** Where your site serves the file `ragtier/worker`, if its Content-Security-Policy forbids `blob:` workers. */
  readonly workerUrl?: string | URL;
}

const bounds = { maxBytes: size, maxAge: positiveDuration };
const url: Check<string | URL> = (value, name) => (value instanceof URL ? value : label(value, name));
const ignored: Check<undefined> = () => undefined;

const options = {
  sqlJs: sectionOrFalse({ ...bounds, workerUrl: url }),
  indexedDB: sectionOrFalse(bounds),
  feed: feedOption,
  redis: ignored,
  sqlite: ignored,
};

export const browserRuntime: Runtime<typeof options> = {
  platform: portablePlatform,
  memoryBytes: 8 * MB,
  options,
  open({ sqlJs, indexedDB, feed }, context) {
    const { name, clock, report } = context;
    const tiers: Tier[] = [];
    // Server rendering. Some servers have workers and Web Locks, which would keep the process alive.
    if (!('document' in globalThis || 'indexedDB' in globalThis)) return { tiers };

    if (sqlJs !== false && typeof Worker === 'function') {
      tiers.push(
        new SqlJsTier({ maxBytes: 32 * MB, ...sqlJs, clock, report: (error) => report('sqlJs', error) }),
      );
    }
    const logOver = (shared?: SharedStore) =>
      feed ? new FeedLog(absolute(feed), shared, context) : shared?.log;
    if (indexedDB === false) return { tiers, changeLog: logOver() };

    const database = new Database(name);
    tiers.push(new IndexedDbTier(database, { maxBytes: 128 * MB, ...indexedDB, clock }));
    const locks = globalThis.navigator?.locks;
    return {
      tiers,
      changeLog: logOver({ log: new IndexedDbLog(database), database }),
      lock: locks ? new WebLock(name, locks) : undefined,
    };
  },
};
