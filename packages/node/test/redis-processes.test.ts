import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { root } from '../../../scripts/programs.js';
import { hasRedis, startCluster, startSentinelSet } from '../../../test/support/redis-server.ts';
import { keysOf, ownRedis, soon } from './redis-support.ts';

/** Runs `body` against the built package, with a `cache` on the Redis that the expression `redis` gives. */
function script(redis: string, body: string) {
  const source = `
    import { once } from 'node:events';
    import { createCache } from '@ragtier/node';
    const cache = createCache({ name: 'kb', redis: ${redis}, sqlite: false });
    cache.on('error', () => {});
    const signal = () => once(process.stdin.resume(), 'end');
    ${body}`;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', source], { cwd: root });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  return {
    child,
    says: (text: string) => expect.poll(() => output, soon).toContain(text),
    signal: () => child.stdin.end(),
    ended: once(child, 'close').then(([status]) => ({ status, output })),
  };
}

const use = `console.log(await cache.getOrLoad('a', () => 'used'));`;
const cleanly = { status: 0, output: 'used\n' };
const patient = (url: string) => JSON.stringify({ connection: url, timeout: 5000 });

describe.skipIf(!hasRedis)('a process with Redis', () => {
  it('does not load ioredis until the cache is used', async () => {
    const body = `
      const loaded = (await import('node:module')).createRequire(import.meta.url).cache;
      const hasIoredis = () => Object.keys(loaded).some((file) => file.includes('ioredis'));
      console.log(hasIoredis());
      await cache.get('a');
      console.log(hasIoredis());`;
    expect(await script(`'${(await ownRedis()).url}'`, body).ended).toEqual({
      status: 0,
      output: 'false\ntrue\n',
    });
  });

  describe.each([
    ['closes its cache', 'await cache.close();'],
    ['never closes its cache', ''],
  ])('exits by itself if it %s', (_, ending) => {
    it.each(['thaw', 'kill', 'freeze'] as const)('after Redis is told to %s', async (fault) => {
      const server = await ownRedis();
      const run = script(`'${server.url}'`, `${use} await signal(); await cache.get('b'); ${ending}`);
      await run.says('used');
      await server[fault]();
      run.signal();
      expect(await run.ended).toEqual(cleanly);
    });

    it('on a Cluster', async () => {
      const { nodes, stop } = await startCluster();
      onTestFinished(stop);
      const redis = `new (await import('ioredis')).Cluster(${JSON.stringify(nodes)}, { lazyConnect: true })`;
      expect(await script(redis, use + ending).ended).toEqual(cleanly);
    });
  });

  it('exits once it closes a cache that listens to Sentinel for failovers', async () => {
    const { options, sentinel, stop } = await startSentinelSet();
    onTestFinished(stop);
    const settings = JSON.stringify({ ...options, lazyConnect: true, failoverDetector: true });
    const run = script(
      `new (await import('ioredis')).Redis(${settings})`,
      `${use} await signal(); await cache.close();`,
    );
    await expect.poll(() => sentinel.call('CLIENT', 'LIST'), soon).toContain('sub=1');
    run.signal();
    expect(await run.ended).toEqual(cleanly);
  });

  it('shares one load between 4 processes of 50 callers', async () => {
    const { url } = await ownRedis();
    const body = `
      await cache.get('warm-up');
      console.log('ready');
      await signal();
      const load = () => new Promise((resolve) => setTimeout(resolve, 300, process.pid));
      const values = await Promise.all(Array.from({ length: 50 }, () => cache.getOrLoad('cold', load)));
      console.log([...new Set(values)].join(), cache.stats().loads);
      await cache.close();`;
    const runs = Array.from({ length: 4 }, () => script(patient(url), body));
    for (const run of runs) await run.says('ready');
    for (const run of runs) run.signal();
    const ends = await Promise.all(runs.map(async ({ ended }) => (await ended).output.split(/\s+/)));
    expect(new Set(ends.map(([, value]) => value)).size).toBe(1);
    expect(ends.map(([, , loads]) => loads).sort()).toEqual(['0', '0', '0', '1']);
  });

  it('takes over the load of a process that is killed', async () => {
    const server = await ownRedis();
    const holder = script(
      patient(server.url),
      `await cache.getOrLoad('a', () => (console.log('loading'), signal()));`,
    );
    await holder.says('loading');
    const waiter = script(patient(server.url), use);
    const lease = async () => server.call('GET', ...(await keysOf(server, '*:lock:*')));
    await expect.poll(lease, soon).toMatch(/!$/);
    holder.child.kill('SIGKILL');
    expect(await waiter.ended).toEqual(cleanly);
  });
});
