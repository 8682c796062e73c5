// Invalidation between real processes, with the change log in Redis and in a SQLite file.
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CacheStats, Lookup } from '@ragtier/core';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type CacheProcess, startCacheProcess } from '../../../test/support/cache-process.ts';
import { hasRedis, startProxy } from '../../../test/support/redis-server.ts';
import { keysOf, ownRedis, soon } from './redis-support.ts';
import { temporaryPath } from './support/sqlite.js';

const OLD = ['D old-text'];
const NEW = ['D new-text'];
/** Every read confirms first, so a test need not wait for a change to arrive. */
const STRICT = { maxChangeLag: 0 };
/** A loaded machine must not pass for a dead Redis. */
const patient = (connection: string) => ({ connection, timeout: 5000 });

const lookup = (process: CacheProcess, query: string, gives: string[]) =>
  process.call<Lookup<string[]>>('lookup', query, { gives });
const read = async (process: CacheProcess, gives: string[], query = 'q') =>
  (await lookup(process, query, gives)).value;
const holdsLoad = (process: CacheProcess) => expect.poll(() => process.call('held'), soon).toBe(1);

async function store(process: CacheProcess, gives: string[], query = 'q'): Promise<void> {
  await read(process, gives, query);
  await process.call('flush');
}

async function deploy(home: string) {
  const server = home === 'redis' ? await ownRedis() : undefined;
  const path = temporaryPath();
  const redis = server ? patient(server.url) : false;
  const start = (options = {}) =>
    startCacheProcess({ name: 'kb', indexLag: 0, redis, sqlite: { path }, ...options });

  async function isStored(text: string): Promise<boolean> {
    const copies = [path, `${path}-wal`].filter(existsSync).map((file) => readFileSync(file, 'latin1'));
    const keys = server ? await keysOf(server) : [];
    if (keys.length > 0) copies.push(String(await server?.call('MGET', ...keys)));
    return copies.some((copy) => copy.includes(text));
  }
  return { server, start, isStored };
}

describe.each(hasRedis ? ['redis', 'sqlite'] : ['sqlite'])('processes that share %s', (home) => {
  it('follow a change: a running one within moments, a new one on its first read', async () => {
    const { start } = await deploy(home);
    const [a, b] = [start(), start({ maxChangeLag: '1h' })];
    await store(a, OLD);
    expect(await lookup(b, 'q', NEW)).toMatchObject({ value: OLD, source: home });
    await a.call('updated', 'D');
    // Dead before it can erase, so that it is the log that turns the entry down.
    await a.kill();
    expect(await start().call('peek', 'q')).toBeUndefined();
    await expect.poll(() => read(b, NEW), soon).toEqual(NEW);
  });

  it.each([
    ['delete', 'q'],
    ['clear', undefined],
    ['removed', 'D'],
  ])('keep nothing of a load that %s overtook in another', async (change, argument) => {
    const { start, isStored } = await deploy(home);
    const [a, b] = [start(), start(STRICT)];
    const overtaken = b.call('lookup', 'q', { gives: OLD, holds: true });
    await holdsLoad(b);
    await a.call(change, argument);
    const later = read(b, NEW);
    await b.call('release');
    expect(await later).toEqual(NEW);
    await overtaken;
    await b.call('flush');
    expect(await read(a, OLD)).toEqual(NEW);
    expect([await isStored('old-text'), await isStored('new-text')]).toEqual([false, true]);
  });

  it('reload after a background refresh that came to cite a changed document', async () => {
    const { start } = await deploy(home);
    const [a, b] = [start(), start({ ...STRICT, staleWhileRevalidate: '1h' })];
    await store(b, ['E text']);
    await a.call('expireAll');
    expect(await b.call('lookup', 'q', { gives: OLD, holds: true })).toMatchObject({ stale: true });
    const refreshed = b.call('flush');
    await holdsLoad(b);
    await a.call('updated', 'D');
    await b.call('release');
    await refreshed;
    // The outdated result may still be served as stale for a moment.
    const answers = [await read(b, NEW)];
    await expect.poll(async () => answers[answers.push(await read(b, NEW)) - 1], soon).toEqual(NEW);
    expect(answers).not.toContainEqual(OLD);
  });

  it('drop and erase what cites a removed document, even under stale options, and keep the rest', async () => {
    const { start, isStored } = await deploy(home);
    const [a, b] = [start(), start({ ...STRICT, staleWhileRevalidate: '1h', staleIfError: '1h' })];
    await store(b, OLD);
    await store(b, ['E text'], 'other');
    expect(await isStored('old-text')).toBe(true);
    await a.call('removed', 'D');
    await a.call('flush');
    expect(await isStored('old-text')).toBe(false);
    await expect(b.call('lookup', 'q', { fails: true })).rejects.toThrow('The origin failed.');
    expect(await lookup(b, 'other', [])).toMatchObject({ value: ['E text'], source: 'memory', stale: false });
  });

  it('reload a result and an empty one when a document is added', async () => {
    const { start } = await deploy(home);
    const [a, b] = [start(), start(STRICT)];
    await store(b, OLD);
    await store(b, [], 'empty');
    await a.call('added', 'N');
    expect([await read(b, NEW), await read(b, NEW, 'empty')]).toEqual([NEW, NEW]);
  });

  it('keep a change made before any read, through restarts, and for every model', async () => {
    const { start } = await deploy(home);
    const first = start({ model: 'small' });
    await store(first, OLD);
    await first.kill();
    const second = start({ model: 'large' });
    await second.call('updated', 'D');
    await second.kill();
    const third = start({ model: 'small' });
    expect(await lookup(third, 'q', NEW)).toMatchObject({ value: NEW, source: 'origin' });
    await third.call('flush');
    expect(await start({ model: 'large' }).call('peek', 'q')).toBeUndefined();
  });

  it('give no old answer on thawing after maxChangeLag', async () => {
    const { start } = await deploy(home);
    const [a, b] = [start(), start({ maxChangeLag: 200 })];
    await store(b, OLD);
    b.freeze();
    await a.call('updated', 'D');
    await sleep(200);
    const answer = read(b, NEW);
    b.thaw();
    expect(await answer).toEqual(NEW);
  });

  it('make one more load for 4 x 50 callers when the holder of the lease is killed', async () => {
    const { start } = await deploy(home);
    const holder = start();
    const others = Array.from({ length: 4 }, () => start());
    const statsOfOthers = () => Promise.all(others.map((other) => other.call<CacheStats>('stats')));
    await Promise.all(others.map((other) => other.call('peek', 'q')));
    holder.call('lookup', 'q', { gives: OLD, holds: true });
    await holdsLoad(holder);
    const crowds = Promise.all(others.map((other) => other.call('crowd', 50, 'q', { gives: NEW })));
    await expect
      .poll(async () => (await statsOfOthers()).map(({ misses }) => misses), soon)
      .toEqual([50, 50, 50, 50]);
    await holder.kill();
    expect((await crowds).flat()).toEqual(Array(200).fill(NEW));
    expect((await statsOfOthers()).map(({ loads }) => loads).sort()).toEqual([0, 0, 0, 1]);
  });
});

describe.skipIf(!hasRedis)('a process that is cut off from Redis', () => {
  async function cutOff(options: object) {
    const { server, start, isStored } = await deploy('redis');
    const proxy = await startProxy(server?.port as number);
    onTestFinished(proxy.stop);
    const [a, b] = [start(STRICT), start({ redis: patient(proxy.url), ...options })];
    await store(b, OLD);
    proxy.cut();
    return { a, b, proxy, isStored };
  }

  it('stops trusting what it holds after maxChangeLag', async () => {
    const { a, b } = await cutOff({ maxChangeLag: 200 });
    await a.call('updated', 'D');
    await sleep(200);
    expect(await lookup(b, 'q', NEW)).toMatchObject({ value: NEW, reason: 'unconfirmed' });
  });

  it('catches up when it is back', async () => {
    const { a, b, proxy } = await cutOff({ maxChangeLag: '1h' });
    await a.call('updated', 'D');
    expect(await read(b, NEW)).toEqual(OLD);
    proxy.restore();
    await expect.poll(() => read(b, NEW), soon).toEqual(NEW);
  });

  it('gets its own change through later, and the entry does not return with Redis', async () => {
    const { a, b, proxy, isStored } = await cutOff({ maxChangeLag: '1h' });
    await expect(b.call('removed', 'D')).rejects.toThrow('ChangeNotLoggedError');
    expect(await b.call('peek', 'q')).toBeUndefined();
    proxy.restore();
    await expect.poll(() => a.call('peek', 'q'), soon).toBeUndefined();
    expect(await b.call('peek', 'q')).toBeUndefined();
    await expect.poll(() => isStored('old-text'), soon).toBe(false);
  });
});
