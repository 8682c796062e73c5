import { inspect } from 'node:util';
import { ArgumentError, ClosedError } from '@ragtier/core';
import { sampleRecord } from '@ragtier/core/testing';
import { Cluster, Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis-5';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { hasRedis, startProxy } from '../../../test/support/redis-server.ts';
import { redisOption } from '../src/redis/index.ts';
import { held, NOWHERE, open, ownRedis, soon } from './redis-support.ts';

describe('the redis option', () => {
  const url = 'redis://127.0.0.1:1';
  const check = (value: unknown) => redisOption(value, 'redis');

  it('takes false, a URL, a socket, a client or an object', () => {
    const client = new Redis5(url, { lazyConnect: true });
    expect(check(false)).toBe(false);
    for (const connection of [url, 'rediss://user:p%40ss@127.0.0.1/2', '/run/redis.sock', client]) {
      expect(check(connection)).toEqual({ connection, timeout: 160, probation: 0.1 });
    }
    const { tier } = open({ connection: url, timeout: '1s', probation: 1, maxAge: '1m' });
    expect(tier.traits).toEqual({ timeout: 1000, probation: 1, maxAge: 60_000 });
  });

  it.each([
    [undefined, /redis is undefined.*REDIS_URL \|\| false/],
    ['', /redis is empty/],
    [true, /redis must be false, a URL/],
    [{ host: 'localhost' }, /\{ connection \}/],
    [{ connection: undefined }, /redis.connection must be a URL/],
    [{ connection: url, timeot: 5 }, /Unknown option redis.timeot/],
    [{ connection: url, probation: 2 }, /redis.probation must be from 0 to 1/],
    ['localhost:6379', /redis:\/\//],
    [new Cluster([url], { lazyConnect: true, keyPrefix: 'a{}' }), /turns hash tags off/],
  ])('refuses bad value %#, and says what to give', (value, message) => {
    expect(() => check(value)).toThrow(ArgumentError);
    expect(() => check(value)).toThrow(message);
  });

  it.each(['redis://:hunter2#@host', 'redis://:hunter2%@host', 'http://:hunter2@host'])(
    'does not repeat the password of %s',
    (value) => expect(() => check(value)).toThrow(/^(?!.*hunter2).*percent-encoded/),
  );
});

const ways = {
  'a URL': (url: string) => url,
  'ioredis 5': (url: string) => new Redis5(url, { lazyConnect: true }),
};

describe.skipIf(!hasRedis).each(Object.entries(ways))('a connection made from %s', (_, to) => {
  it('connects on first use, and lets go when the last part is closed', async () => {
    const server = await ownRedis();
    const others = async () =>
      String(await server.call('CLIENT', 'LIST'))
        .trim()
        .split('\n').length - 1;
    const { tier, changeLog, lock } = open(to(server.url));
    changeLog.watch(() => {});
    expect(await others()).toBe(0);
    await changeLog.read(NOWHERE);
    await expect.poll(others, soon).toBe(2);
    await Promise.all([tier.close(), tier.close(), changeLog.close()]);
    expect(await lock.acquire(['a'], 1000)).toEqual(['unused']);
    await lock.close();
    await expect.poll(others, soon).toBe(0);
    await expect(tier.get(['a'])).rejects.toThrow(ClosedError);
  });

  it('names the cause while Redis is away, and comes back by itself', async () => {
    const server = await ownRedis();
    const { tier } = open(to(server.url));
    for (let outages = 0; outages < 2; outages++) {
      await server.kill();
      await vi.waitFor(() => expect(tier.get(['a'])).rejects.toThrow(/ECONNREFUSED/), soon);
      await server.start();
      await vi.waitFor(() => tier.get(['a']), soon);
    }
  });

  it('names a wrong or missing password without showing it', async () => {
    const server = await ownRedis({ requirepass: 'right-secret' });
    const { tier } = open(to(server.url.replace('//', '//:wrong-secret@')));
    const error = await tier.get(['a']).catch((error) => error);
    expect(error.message).toMatch(/WRONGPASS/);
    expect(inspect(error, { depth: 10, showHidden: true })).not.toContain('secret');
    await expect(open(to(server.url)).tier.get(['a'])).rejects.toThrow(/NOAUTH/);
    await server.call('CONFIG', 'SET', 'requirepass', 'wrong-secret');
    await vi.waitFor(() => tier.get(['a']), soon);
  });

  it('does not fall back to database 0', async () => {
    const { tier } = open(to(`${(await ownRedis()).url}/99`));
    await expect(tier.get(['a'])).rejects.toThrow(/DB index is out of range/);
  });

  it('closes while Redis is frozen, connected or not', async () => {
    const server = await ownRedis();
    const [connected, connecting] = [open(to(server.url)), open(to(server.url))];
    await connected.tier.get(['a']);
    server.freeze();
    const waiting = Promise.allSettled([connected.tier.get(['a']), connecting.tier.get(['a'])]);
    await Promise.all([connected.close(), connecting.close()]);
    for (const outcome of await waiting) expect(outcome).toMatchObject({ reason: { message: /closed/ } });
  });

  it('replaces half-open connections, replays nothing, and wakes its watcher', async () => {
    const server = await ownRedis();
    const proxy = await startProxy(server.port);
    onTestFinished(proxy.stop);
    const { tier, changeLog } = open(to(proxy.url));
    const wake = vi.fn();
    changeLog.watch(wake);
    await changeLog.read(NOWHERE);
    await vi.waitFor(() => expect(wake).toHaveBeenCalled(), soon);
    proxy.blackhole();
    proxy.restore();
    wake.mockClear();
    await expect(tier.set([sampleRecord('lost')])).rejects.toThrow(/no answer within/);
    await vi.waitFor(() => expect(wake).toHaveBeenCalled(), soon);
    expect(await vi.waitFor(() => held(tier, 'lost'), soon)).toEqual([false]);
  });
});

describe.skipIf(!hasRedis)('a user’s client', () => {
  it('is left as it was, and lends its prefix and database to every key', async () => {
    const server = await ownRedis();
    const client = new Redis(server.url, { keyPrefix: 'app:', db: 2 });
    onTestFinished(() => client.disconnect());
    const settings = { ...client.options };
    const { tier, changeLog, lock, hitCounter, close } = open(client);
    await tier.set([sampleRecord('a', { tags: [1] })]);
    await tier.finishErasure(await changeLog.append(['a'], NOWHERE));
    await Promise.all([lock.acquire(['a'], 60_000), hitCounter.add(['a'], 60_000)]);
    await close();
    const keys = await client.keys('*');
    expect(keys).toHaveLength(9);
    for (const key of keys) expect(key).toMatch(/^app:ragtier:1:\{kb\}:/);
    expect(client.options).toEqual(settings);
    expect(client.listenerCount('error')).toBe(0);
  });
});
