import { type BackendContext, systemClock } from '@ragtier/core/backend';
import { RedisChangeLog } from '../../redis/change-log.js';
import { addressOf, type Client, mastersOf, targetOf } from '../../redis/client.js';
import { Connection } from '../../redis/connection.js';
import { entryName, Layout } from '../../redis/layout.js';
import { type RedisSettings, redisOption } from '../../redis/option.js';
import { RedisTier } from '../../redis/tier.js';
import type { Store } from './store.js';

export interface RedisAddress {
  readonly url: string;
  /** Where the URL came from, for messages. */
  readonly source: string;
  readonly keyPrefix: string | undefined;
  /** Whether to treat even a node of a Cluster as a server on its own. */
  readonly standalone: boolean;
}

export interface RedisStore extends Store {
  /** For `createCache`. */
  readonly settings: RedisSettings;
}

/** An operator may be far from the server, and no reader is waiting. */
const TIMEOUT = 2500;
/** How much of each server is searched for other caches to suggest. */
const SCAN_STEPS = 100;

const contextFor = (name: string): BackendContext => ({
  name,
  clock: systemClock,
  maxChangeLag: 0,
  report() {},
});

async function once<T>(settings: RedisSettings, task: (client: Client) => Promise<T>): Promise<T> {
  const connection = new Connection(settings, contextFor(''));
  const close = connection.share();
  return connection.run(task).finally(close);
}

/** Asks the server whether it is part of a Cluster. The clients made here only lend their settings. */
async function reach({ url, source, keyPrefix, standalone }: RedisAddress) {
  const single = { ...(redisOption(url, source) as RedisSettings), timeout: TIMEOUT };
  const { default: ioredis } = await import('ioredis');
  const node = new ioredis.Redis(url, { lazyConnect: true }).duplicate(keyPrefix ? { keyPrefix } : {});
  // A user that may not run INFO is taken to be on a single server.
  const info = await once(single, (client) => client.info('cluster').catch(() => ''));
  const { host, port, username, password, tls, db, keyPrefix: prefix } = node.options;
  if (standalone || !info.includes('cluster_enabled:1')) {
    return { settings: { ...single, connection: node }, location: `${addressOf(node)}${db ? `/${db}` : ''}` };
  }
  const options = { lazyConnect: true, keyPrefix: prefix, redisOptions: { username, password, tls } };
  const connection = new ioredis.Cluster([{ host, port }], options);
  return { settings: { ...single, connection }, location: `${addressOf(node)} (Cluster)` };
}

/** The flags that would reach each cache on the server. */
async function cachesOn(client: Client): Promise<string[]> {
  const found = new Set<string>();
  for (const node of mastersOf(client)) {
    for (let step = 0, cursor = ''; step < SCAN_STEPS && cursor !== '0'; step++) {
      const [next, keys] = await node.scan(cursor || '0', 'MATCH', '*ragtier:*:{*}:log', 'COUNT', 1000);
      cursor = next;
      for (const key of keys) {
        const [, prefix, escaped = ''] = /^(.*)ragtier:\d+:\{(.*)\}:log$/s.exec(key) ?? [];
        const name = escaped.replace(/%(\w{4})/g, (_, code) =>
          String.fromCharCode(Number.parseInt(code, 16)),
        );
        found.add(`--name ${JSON.stringify(name)}${prefix ? ` --key-prefix ${JSON.stringify(prefix)}` : ''}`);
      }
    }
  }
  return [...found].sort().slice(0, 20);
}

/** Connects to a cache that exists. Every cache that has been used has a change log. */
export async function openRedisStore(address: RedisAddress, name: string | undefined): Promise<RedisStore> {
  const { settings, location } = await reach(address);
  const layout = new Layout(name ?? '', targetOf(settings.connection));
  if (name === undefined || !(await once(settings, (client) => client.exists(`${layout.home}log`)))) {
    const others = await once(settings, cachesOn).catch(() => []);
    const problem =
      name === undefined
        ? 'Pass --name to choose a cache'
        : `There is no cache named ${JSON.stringify(name)}`;
    const hint =
      others.length > 0
        ? `Found: ${others.join('; ')}.`
        : 'None was found: check the address and the database number.';
    throw new Error(`${problem} in Redis at ${location}. ${hint}`);
  }
  const connection = new Connection(settings, contextFor(name));
  const tier = new RedisTier(connection, layout, contextFor(name), {});
  const log = new RedisChangeLog(connection, layout);
  return {
    tier: 'redis',
    location,
    settings,
    usage: () => tier.usage(),
    async find(id) {
      const [bytes] = await tier.get([id]);
      const life = await connection.run((client) => client.pttl(entryName(layout.shardOf(id), id)));
      return bytes && { bytes, keptUntil: life === -1 ? Infinity : Date.now() + life };
    },
    readLog: (known) => log.peek(known),
    close: async () => void (await Promise.all([tier.close(), log.close()])),
  };
}
