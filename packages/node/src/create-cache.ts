import type { Cache, CacheOptions, Duration, Size } from '@ragtier/core';
import { buildCache, type Runtime } from '@ragtier/core/backend';
import { nodePlatform } from './platform.js';
import { openRedis, type RedisClient, type RedisOptions, redisOption } from './redis/index.js';
import { openSqlite, sqliteOption } from './sqlite/index.js';

export interface SqliteOptions {
  /** Default: `.ragtier/<name>.sqlite`. */
  path?: string;
  /** Default: `'1GB'`. */
  maxBytes?: Size;
  /** Longest the file keeps a copy. */
  maxAge?: Duration;
}

export interface NodeCacheOptions extends CacheOptions {
  /** A URL, an ioredis client, or either with options. Default: `false`. */
  redis?: string | RedisClient | RedisOptions | false;
  sqlite?: SqliteOptions | false;
  /** The browser's options are ignored here, so that client and server can share code. */
  sqlJs?: unknown;
  indexedDB?: unknown;
  feed?: unknown;
}

export const DEFAULT_MEMORY_BYTES = 64 * 2 ** 20;

const ignored = () => undefined;
const options = {
  redis: redisOption,
  sqlite: sqliteOption,
  sqlJs: ignored,
  indexedDB: ignored,
  feed: ignored,
};

const node: Runtime<typeof options> = {
  platform: nodePlatform,
  memoryBytes: DEFAULT_MEMORY_BYTES,
  options,
  open({ redis: redisSettings, sqlite: sqliteSettings = {} }, context) {
    const redis = redisSettings ? openRedis(redisSettings, context) : undefined;
    const sqlite = sqliteSettings
      ? openSqlite(sqliteSettings, context, redis ? 'redis' : 'sqlite')
      : undefined;
    const { changeLog, lock } = redis ?? sqlite ?? {};
    return {
      tiers: [redis, sqlite].flatMap((store) => store?.tier ?? []),
      changeLog,
      lock,
      hitCounter: redis?.hitCounter,
    };
  },
};

/** A cache in memory, Redis (if given) and a SQLite file. It opens nothing until it is used. */
export const createCache = (cacheOptions: NodeCacheOptions): Cache => buildCache(cacheOptions, node);
