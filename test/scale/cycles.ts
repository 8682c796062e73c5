import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { createCache } from '@ragtier/node';
import { startRedis } from '../support/redis-server.ts';
import { memoryInUse, show, temporaryFile } from './measure.ts';

const count = (folder: string) => (existsSync(folder) ? readdirSync(folder).length : 0);

/** Creates, uses and closes a cache again and again. */
export async function cycle(cycles: number, withRedis: boolean): Promise<void> {
  const server = withRedis ? await startRedis() : undefined;
  const options = {
    name: 'scale',
    indexLag: 0,
    redis: server?.url ?? false,
    sqlite: { path: temporaryFile() },
  };
  async function run(times: number) {
    for (let n = 0; n < times; n++) {
      const cache = createCache(options);
      assert.equal(await cache.getOrLoad('key', () => n, { documents: ['doc'] }), n);
      // Erasure starts the checkpoint thread.
      await (n % 10 === 0 ? cache.documents.removed('doc') : cache.set('key', n + 1, { documents: ['doc'] }));
      if (n % 10 === 0 || n === times - 1) await cache.delete('key');
      await cache.close();
    }
    const memory = await memoryInUse();
    const clients = server ? String(await server.call('CLIENT', 'LIST')).split('\n').length : 0;
    const handles = process.getActiveResourcesInfo().length;
    return { ...memory, clients, handles, descriptors: count('/dev/fd'), threads: count('/proc/self/task') };
  }
  const before = await run(100);
  const after = await run(cycles);
  show('heap and buffers', after.held - before.held, 'MB more', 0.25);
  show('RSS', after.rss - before.rss, 'MB more');
  for (const what of ['descriptors', 'threads', 'handles', 'clients'] as const) {
    show(what, after[what] - before[what], 'more', 0);
  }
  await server?.stop();
}
