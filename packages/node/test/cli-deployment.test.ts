import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Cluster, Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort, hasRedis, startCluster, startRedis } from '../../../test/support/redis-server.ts';
import { createCache, type NodeCacheOptions } from '../src/index.ts';
import { keysOf, ownRedis, soon } from './redis-support.ts';
import { fileWith, ragtier, scratch } from './support/cli.ts';

/** A running application with results for two tenants. Each cites the document that its query names. */
async function deploy(options: Partial<NodeCacheOptions> = {}) {
  const path = join(scratch(), 'kb.sqlite');
  const cache = createCache({ name: 'kb', model: 'm1', indexLag: 0, sqlite: { path }, ...options });
  onTestFinished(() => cache.close());
  const search = cache.retriever(
    'faq',
    (query: string, _: { topK: number }) => [{ id: query, text: 'hello \x9b\x1b[2J' }],
    {
      version: 2,
      documents: (hits) => hits.map((hit) => hit.id),
    },
  );
  await search('a', { topK: 5 }, { scope: ['acme', 'ann'] });
  await search('b', { topK: 5 }, { scope: 'zed' });
  await cache.set('plain', new Map([[1n, new Date(0)]]));
  await cache.flush();
  const cached = async () => [
    (await search.peek('a', { topK: 5 }, { scope: ['acme', 'ann'] })) !== undefined,
    (await search.peek('b', { topK: 5 }, { scope: 'zed' })) !== undefined,
    (await cache.get('plain')) !== undefined,
  ];
  return { cache, path, cached };
}

const FIND_A = [
  'inspect',
  ' A ',
  '--retriever',
  'faq',
  '--params',
  '{"topK":5}',
  '--scope',
  '["acme","ann"]',
  '--model',
  'm1',
  '--version',
  '2',
];

let cluster: Awaited<ReturnType<typeof startCluster>>;
let prefixes = 0;
beforeAll(async () => {
  if (hasRedis) cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const HOMES = {
  async file() {
    const app = await deploy();
    return { ...app, where: ['--sqlite', app.path], tiers: ['sqlite'] };
  },
  async redis() {
    const { url } = await ownRedis();
    const app = await deploy({ redis: new Redis(url, { lazyConnect: true, keyPrefix: 'app:' }) });
    return {
      ...app,
      where: ['--redis', url, '--key-prefix', 'app:', '--sqlite', app.path],
      tiers: ['redis', 'sqlite'],
    };
  },
  async cluster() {
    const keyPrefix = `app${prefixes++}:`;
    const app = await deploy({ redis: new Cluster(cluster.nodes, { lazyConnect: true, keyPrefix }) });
    const url = cluster.servers[1]?.url as string;
    return { ...app, where: ['--redis', url, '--key-prefix', keyPrefix, '--name', 'kb'], tiers: ['redis'] };
  },
};

describe.each(Object.entries(HOMES).filter(([home]) => hasRedis || home === 'file'))('on %s', (_, start) => {
  test('stats and inspect show what is there', async () => {
    const { where, tiers, cache } = await start();
    expect((await ragtier(['stats', ...where, '--json'])).json()).toMatchObject({
      name: 'kb',
      tiers: tiers.map((tier) => ({ tier, entries: 3 })),
      changeLog: { position: 1, kept: { set: 1 } },
    });
    expect((await ragtier([...FIND_A, ...where, '--json'])).json().copies).toMatchObject(
      tiers.map((tier) => ({ tier, state: 'fresh', documents: ['a'], value: [{ id: 'a' }] })),
    );
    expect((await ragtier([...FIND_A, ...where])).out).toContain('hello \\u009b\\u001b[2J');
    const plain = await ragtier(['inspect', 'plain', '--model', 'm1', ...where, '--json']);
    expect(plain.json().copies[0].value).toMatchObject({
      $type: 'Map',
      value: [[{ value: '1' }, { $type: 'Date' }]],
    });
    expect(await ragtier(['inspect', 'plain', ...where])).toMatchObject({ code: 3 });

    await cache.documents.added('c');
    expect((await ragtier([...FIND_A, ...where, '--json'])).json().copies[0].state).toBe('outdated');
  });

  test.each([
    [['invalidate', '--removed', 'a', '--removed', 'c'], [false, true, true], 2],
    [['invalidate', '--updated', 'a', '--scope', 'acme'], [false, true, true], 2],
    [['invalidate', '--added', 'c'], [false, false, true], 3],
    [['invalidate', '--scope', 'zed'], [true, false, true], 2],
    [['invalidate', '--all'], [false, false, false], 3],
    [['clear', '--scope', 'acme'], [false, true, true], 2],
    [['clear', '--all', '--confirm', 'kb'], [false, false, false], 0],
  ])('the application follows %j', async (argv, after, stored) => {
    const { where, cached } = await start();
    expect(await cached()).toEqual([true, true, true]);
    expect(await ragtier([...argv, ...where])).toMatchObject({ code: 0, err: '' });
    expect((await ragtier(['stats', ...where, '--json'])).json().tiers[0].entries).toBe(stored);
    await expect.poll(cached, soon).toEqual(after);
  });
});

test.each([
  [['clear']],
  [['clear', '--all']],
  [['clear', '--all', '--confirm', 'other']],
  [['clear', '--scope', '']],
  [['clear', '--scope', '[]']],
  [['clear', '--scope', 'acme', '--scope', 'zed']],
  [['clear', '--scope', 'acme', '--all', '--confirm', 'kb']],
  [['invalidate']],
  [['invalidate', '--updated', 'a', 'b']],
])('%j is refused and logs nothing', async (argv) => {
  const { path } = await deploy();
  expect(await ragtier([...argv, '--sqlite', path])).toMatchObject({ code: 2, out: '' });
  expect((await ragtier(['stats', '--sqlite', path, '--json'])).json().changeLog.position).toBe(1);
});

const contentsOf = (folder: string) =>
  readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'hex')]);

test('looking at a closed file leaves its folder as it was', async () => {
  const { cache, path } = await deploy();
  await cache.close();
  const before = contentsOf(dirname(path));
  expect(await ragtier(['stats', '--sqlite', path])).toMatchObject({ code: 0 });
  expect(await ragtier([...FIND_A, '--sqlite', path])).toMatchObject({ code: 0 });
  expect(contentsOf(dirname(path))).toEqual(before);
});

test('a wrong path or name creates nothing', async () => {
  const missing = join(scratch(), 'new', 'kb.sqlite');
  expect(await ragtier(['invalidate', '--all', '--name', 'kb', '--sqlite', missing])).toMatchObject({
    code: 1,
  });
  expect(existsSync(dirname(missing))).toBe(false);
  expect((await ragtier(['invalidate', '--all', '--name', 'no-such-cache'])).err).toContain(
    'no-such-cache.sqlite',
  );
  expect(existsSync('.ragtier/no-such-cache.sqlite')).toBe(false);

  const foreign = fileWith('notes.txt', 'my notes, which are not a database');
  expect((await ragtier(['invalidate', '--all', '--sqlite', foreign])).err).toContain('not a ragtier cache');
  expect(readdirSync(dirname(foreign))).toEqual(['notes.txt']);
  expect((await ragtier(['stats', '--name', 'kbb', '--sqlite', (await deploy()).path])).err).toContain(
    'named "kb"',
  );
});

describe.skipIf(!hasRedis)('with Redis', () => {
  test('a wrong name creates nothing, and is told the right one', async () => {
    const server = await ownRedis();
    await deploy({ redis: server.url });
    const { code, err } = await ragtier(['invalidate', '--all', '--name', 'kbb'], {
      env: { REDIS_URL: server.url },
    });
    expect([code, err]).toEqual([1, expect.stringContaining('Found: --name "kb"')]);
    expect(await keysOf(server, '*kbb*')).toEqual([]);
  });

  test('a file whose log is in Redis takes no change of its own', async () => {
    const { cache, path } = await deploy({ redis: (await ownRedis()).url });
    await cache.close();
    const before = contentsOf(dirname(path));
    expect(await ragtier(['invalidate', '--all', '--sqlite', path])).toMatchObject({
      code: 2,
      err: expect.stringContaining('--redis'),
    });
    expect((await ragtier([...FIND_A, '--sqlite', path, '--json'])).json().copies[0].state).toBe('unknown');
    expect(contentsOf(dirname(path))).toEqual(before);
  });

  test('a file with its own log is not mixed up with a Redis', async () => {
    const { url } = await ownRedis();
    await deploy({ redis: url });
    const { path } = await deploy();
    expect(await ragtier(['invalidate', '--all', '--sqlite', path, '--redis', url])).toMatchObject({
      code: 2,
    });
    const done = await ragtier(['invalidate', '--all', '--sqlite', path, '--json'], {
      env: { REDIS_URL: url },
    });
    expect(done.json().loggedIn).toBe('sqlite');
  });

  test('looking does not even repair a broken log', async () => {
    const server = await ownRedis();
    await (await deploy({ redis: server.url })).cache.close();
    await server.call('DEL', ...(await keysOf(server, '*log:records')));
    const writes = async () =>
      /changes_since_last_save:\d+/.exec(String(await server.call('INFO', 'persistence')))?.[0];
    const before = await writes();
    const where = ['--name', 'kb', '--redis', server.url, '--json'];
    expect((await ragtier([...FIND_A, ...where])).json().copies[0].state).toBe('dropped');
    expect(await ragtier(['stats', ...where])).toMatchObject({ code: 0 });
    expect([await writes()]).toEqual([before ?? 'a count']);
  });

  test('no password is printed', async () => {
    const server = await ownRedis();
    const url = server.url.replace('//', '//ann:s3cret@');
    const closed = `redis://:s3cret@127.0.0.1:${await freePort()}`;
    for (const argv of [
      ['stats', '--name', 'kb', '--redis', url],
      ['stats', '--name', 'kb', '--redis', closed],
      ['stats', '--name', 'kb', '--redis', url.replace('redis', 'http')],
      ['stats', '--sqlite', url],
      ['stats', `--reddis=${url}`],
      ['stats', url],
      ['replay', url],
      [url],
    ]) {
      const { code, out, err } = await ragtier(argv);
      expect(code).toBeGreaterThan(0);
      expect(out + err).not.toContain('s3cret');
    }
  });
});

test.skipIf(!hasRedis)(
  '--standalone reaches a Cluster that the application takes for one server',
  async () => {
    // A plain client can use a Cluster only if one node has every slot.
    const lone = await startRedis({ 'cluster-enabled': 'yes', 'cluster-port': await freePort() });
    onTestFinished(() => lone.stop());
    await lone.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    const state = async () => expect(await lone.call('CLUSTER', 'INFO')).toContain('cluster_state:ok');
    await vi.waitFor(state, 10_000);
    const { url } = lone;
    await deploy({ redis: url, sqlite: false });
    const find = (...flags: string[]) => ragtier([...FIND_A, '--name', 'kb', '--redis', url, ...flags]);
    expect((await find('--standalone')).code).toBe(0);
    expect((await find()).code).not.toBe(0);
  },
);
