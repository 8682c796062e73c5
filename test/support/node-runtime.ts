import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createCache } from '@ragtier/node';
import { Cluster } from 'ioredis';
import { hasRedis, startCluster, startRedis } from './redis-server.ts';

/** Long enough that a loaded machine never looks like a dead Redis. */
const timeout = '10s';

function deployment(connection?, stopRedis = async () => {}) {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-'));
  const files = new Map();
  return {
    createCache(options) {
      if (!files.has(options.name)) files.set(options.name, join(folder, `${files.size}.sqlite`));
      const redis = connection ? { connection, timeout } : false;
      return createCache({ redis, sqlite: { path: files.get(options.name) }, ...options });
    },
    async stop() {
      await stopRedis();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export const stacks = [
  { name: 'SQLite alone', stores: ['sqlite'], skip: false, start: async () => deployment() },
  {
    name: 'Redis and SQLite',
    stores: ['redis', 'sqlite'],
    skip: !hasRedis,
    async start() {
      const server = await startRedis();
      return deployment(server.url, () => server.stop());
    },
  },
  {
    name: 'Redis Cluster and SQLite',
    stores: ['redis', 'sqlite'],
    skip: !hasRedis,
    async start() {
      const cluster = await startCluster();
      return deployment(new Cluster(cluster.nodes, { lazyConnect: true }), cluster.stop);
    },
  },
];
