import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { RedisClient } from './option.js';

export type Client = Redis | Cluster;

/** What is known of a connection without opening it. */
export interface Target {
  readonly isCluster: boolean;
  readonly keyPrefix: string;
  readonly database: number;
}

/** A client that makes one connection, queues and replays nothing, and lets go at once. `Link` does the rest. */
const ONE_CONNECTION = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  sentinelRetryStrategy: () => null,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  autoResendUnfulfilledCommands: false,
  connectTimeout: 3000,
  sentinelCommandTimeout: 2000,
  disconnectTimeout: 0,
  commandTimeout: undefined,
  socketTimeout: undefined,
  role: 'master',
  // Key names are built in full, since ioredis adds a prefix to some arguments and not to others.
  keyPrefix: '',
  stringNumbers: false,
  protocol: 2,
  replyMapping: 'legacy',
  maintNotifications: 'disabled',
} satisfies RedisOptions;

export const isCluster = (client: Client): client is Cluster => client.isCluster;

export const mastersOf = (client: Client): Redis[] => (isCluster(client) ? client.nodes('master') : [client]);

export const addressOf = ({ options }: Redis): string =>
  options.path ?? (options.sentinels ? `master ${options.name}` : `${options.host}:${options.port}`);

export function targetOf(connection: string | RedisClient): Target {
  if (typeof connection !== 'string') {
    const { keyPrefix = '', db = 0 } = connection.options as RedisOptions;
    return { isCluster: connection.isCluster, keyPrefix: String(keyPrefix), database: db };
  }
  const { pathname, searchParams } = new URL(connection, 'redis://socket');
  const database = Number(pathname.slice(1)) || Number(searchParams.get('db'));
  return { isCluster: false, keyPrefix: searchParams.get('keyPrefix') ?? '', database };
}

/** An idle socket must not keep the process alive. */
const inBackground = (node: Redis): Redis => node.on('connect', () => node.stream.unref());

/** An unconnected client for the same server as `node`. */
export const copyOf = (node: Redis): Redis =>
  inBackground(node.duplicate({ ...ONE_CONNECTION, enableOfflineQueue: false }));

/**
 * An unconnected client of our own. A user's client only lends its settings: on a shared one, a blocking
 * command would hold up reads, writes could be replayed, and a half-open socket could not be replaced.
 */
export async function createClient(connection: string | RedisClient): Promise<Client> {
  if (typeof connection === 'string') {
    const { default: ioredis } = await import('ioredis');
    // Made in two steps, since options in a URL's query win over those given beside it.
    return copyOf(new ioredis.Redis(connection, { lazyConnect: true }));
  }
  const model = connection as Client;
  if (!isCluster(model)) return copyOf(model);
  const cluster = model.duplicate([], {
    lazyConnect: true,
    clusterRetryStrategy: null,
    clusterNodeRetryStrategy: null,
    enableReadyCheck: true,
    enableAutoPipelining: false,
    // Nodes connect on first use, and their commands wait in this queue meanwhile.
    enableOfflineQueue: true,
    scaleReads: 'master',
    shardedSubscribers: false,
    slotsRefreshInterval: 0,
    keyPrefix: '',
    redisOptions: { ...model.options.redisOptions, ...ONE_CONNECTION },
  });
  return cluster.on('+node', inBackground);
}
