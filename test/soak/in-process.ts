import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Cache, changeFeed, createCache, type NodeCacheOptions, toNodeHandler } from '@ragtier/node';
import { Cluster, Redis } from 'ioredis';
import { connect, type Port } from './calls.ts';
import type { Change } from './corpus.ts';
import type { RedisAddress } from './deployments.ts';
import { type Pace, setClock, startWorkload, type Workload } from './workload.ts';

/* An application server: it reads, makes the changes that it is given, and serves the change feed. */

let cache: Cache;
let workload: Workload;
let serveFeed: RequestListener | undefined;

const server = createServer((request, response) =>
  serveFeed ? serveFeed(request, response) : response.writeHead(503).end(),
).listen(0, '127.0.0.1');
const listening = once(server, 'listening');

function clientFor(address: RedisAddress) {
  if (typeof address !== 'object') return address;
  return 'nodes' in address
    ? new Cluster(address.nodes, { lazyConnect: true })
    : new Redis({ ...address, lazyConnect: true });
}

const call = connect(process as Port, {
  async open(options: NodeCacheOptions, redis: RedisAddress, pace: Pace) {
    cache = createCache({ ...options, redis: clientFor(redis) });
    workload = startWorkload(cache, () => call('revision'), pace);
    serveFeed = toNodeHandler(changeFeed(cache, { authorize: () => true }));
    await listening;
    return (server.address() as AddressInfo).port;
  },
  change: (change: Change) => workload.change(change),
  diary: () => workload.diary(),
  setClock,
  memory() {
    globalThis.gc?.();
    const { heapUsed, external, rss } = process.memoryUsage();
    return { held: heapUsed + external, rss };
  },
  async close() {
    serveFeed = undefined;
    await workload.stop();
    await cache.close();
  },
});

const tellOf = (error: unknown) => call('uncaught', String((error as Error)?.stack ?? error)).catch(() => {});
process.on('unhandledRejection', tellOf).on('uncaughtException', tellOf);
process.on('disconnect', () => process.exit());
