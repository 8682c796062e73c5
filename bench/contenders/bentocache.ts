import { BentoCache, bentostore } from 'bentocache';
import { kyselyDriver } from 'bentocache/drivers/kysely';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import Database from 'better-sqlite3';
import { Kysely, SqliteDialect } from 'kysely';
import { MEMORY_ENTRIES, type OpenPeer, TTL_SECONDS } from './contender.ts';
import { connect } from './ioredis.ts';

function sqliteDriver(path: string) {
  const database = new Database(path);
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = NORMAL');
  return kyselyDriver({ connection: new Kysely({ dialect: new SqliteDialect({ database }) }) });
}

export const open: OpenPeer = async (setup, tags) => {
  const { memory, memoryEntries = MEMORY_ENTRIES, sqlite, load, citedBy } = setup;
  const client = await connect(setup);
  const store = bentostore();
  // `serialize: false` throws after a backfill from Redis. Each tag takes a place in memory too.
  const serialize = memory === 'copy' || client !== undefined;
  if (memory) store.useL1Layer(memoryDriver({ maxItems: memoryEntries + (tags ? 2000 : 0), serialize }));
  if (client) store.useL2Layer(redisDriver({ connection: client }));
  if (sqlite) store.useL2Layer(sqliteDriver(sqlite));
  if (memory && client) {
    store.useBus(redisBusDriver({ connection: { host: client.options.host, port: client.options.port } }));
  }
  const bento = new BentoCache({
    default: 'main',
    stores: { main: store },
    ttl: TTL_SECONDS * 1000,
    suppressL2Errors: true,
  });
  const cache = bento.use();
  return {
    read: (key, query = key) =>
      cache.getOrSet({
        key,
        async factory(context) {
          const value = await load(query);
          if (tags) context.setTags(citedBy(value));
          return value;
        },
      }),
    get: (key) => cache.get({ key }),
    ...(tags && { updated: (id) => cache.deleteByTag({ tags: [id] }) }),
    expireAll: () => cache.clear(),
    close: () => bento.disconnectAll(),
  };
};
