export * from '@ragtier/core';
export { createCache, type NodeCacheOptions, type SqliteOptions } from './create-cache.js';
export { type NodeHandler, toNodeHandler } from './node-handler.js';
export type { RedisOptions } from './redis/index.js';
