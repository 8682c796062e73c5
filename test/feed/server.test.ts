import { setImmediate as nextTurn } from 'node:timers/promises';
import { engineOf, fingerprint } from '@ragtier/core/backend';
import { manualClock } from '@ragtier/core/testing';
import { changeFeed, memoryChangeLog } from '@ragtier/node';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type FeedServer, feedServer, listen } from '../support/feed-server.js';

const PATIENT = { timeout: 10_000 };
const CLEAR = [['clear']];
const named = (kind: string, ...ids: string[]) => [kind, ids.map(fingerprint)];
const manyIds = (count: number, prefix = '') => Array.from({ length: count }, (_, i) => `${prefix}${i}`);

function start(...settings: Parameters<typeof feedServer>) {
  const server = feedServer(...settings);
  onTestFinished(() => server.cache.close());
  return server;
}

const request = (server: FeedServer, query = '') =>
  server.feed(new Request(`http://localhost/feed?${query}`));

async function poll(server: FeedServer, cursor = '') {
  const heard = listen(await request(server, `ragtier-after=${cursor}`));
  expect(await heard.ended).toBe('cleanly');
  return heard;
}

async function follow(server: FeedServer) {
  const { cursor } = (await poll(server)).last();
  const heard = listen(await request(server, `ragtier-after=${cursor}&ragtier-beat=1000`));
  await vi.waitFor(() => expect(heard.last().completeFor).toBeDefined(), PATIENT);
  return heard;
}

describe('authorize', () => {
  it('is required', () => {
    const { cache } = start();
    expect(() => changeFeed(cache, {})).toThrow('authorize must be a function');
    expect(() => changeFeed(cache, { authorize: () => true, scope: 'a' })).toThrow('Unknown option scope');
  });

  it.each([false, null, undefined])('refuses with %s', async (grant) => {
    expect((await request(start({}, { authorize: async () => grant }))).status).toBe(403);
  });

  it.each([{ scope: undefined }, { scope: '' }, { scope: [] }, { scope: ['a', undefined] }, {}, 'acme', 1])(
    'takes %j for a mistake, never for every scope',
    async (grant) => {
      const server = start({}, { authorize: () => grant });
      expect((await request(server)).status).toBe(500);
      expect(server.errors).toMatchObject([{ code: 'BAD_ARGUMENT' }]);
    },
  );

  it('keeps its error from the subscriber', async () => {
    const server = start({}, { authorize: () => Promise.reject(new Error('secret')) });
    expect(await (await request(server)).text()).not.toContain('secret');
    expect(server.errors).toMatchObject([{ message: 'secret' }]);
  });

  it('must be passed again after a while', async () => {
    const clock = manualClock();
    const heard = await follow(start({ clock }, { reauthorizeAfter: '1m' }));
    clock.advance('1m');
    expect(await heard.ended).toBe('cleanly');
  });
});

describe('a subscriber', () => {
  it('learns the same, live or resuming: its own changes, and bare fingerprints of the edits of others', async () => {
    const server = start();
    server.grant = { scope: ['acme', 'ann'] };
    const live = await follow(server);
    const { cursor } = live.last();
    const { cache } = server;
    await cache.set('key', 1, { scope: ['acme', 'ann'] });
    await cache.delete('key');
    await cache.documents.added('everyone');
    await cache.documents.updated('above', { scope: 'acme', vectors: [[1, 0]] });
    await cache.documents.removed('below', { scope: ['acme', 'ann', 'drafts'] });
    for (const scope of ['rival', ['acme', 'bob']]) {
      await cache.documents.added('hidden', { scope });
      await cache.clear({ scope });
    }
    await cache.documents.updated('theirs', { scope: 'rival' });
    await cache.documents.removed('theirs', { scope: ['acme', 'bob'] });
    await cache.clear({ scope: 'acme' });
    await cache.expireAll();

    const expected = [
      named('added', 'everyone'),
      named('updated', 'above'),
      named('removed', 'below'),
      named('cited', 'theirs'),
      named('cited', 'theirs'),
      ...CLEAR,
      ['expireAll'],
    ];
    await vi.waitFor(() => expect(live.changes()).toEqual(expected), PATIENT);
    expect((await poll(server, cursor)).changes()).toEqual(expected);
    const fields = new Set(live.messages.flatMap(Object.keys));
    expect([...fields].sort()).toEqual(['changes', 'completeFor', 'cursor', 'lag', 'series', 'version']);
  });

  it('cannot tell from its cursor whether the log has moved', async () => {
    const server = start();
    const parts = [await poll(server), await poll(server)].flatMap((heard) => heard.last().cursor.split('.'));
    expect(new Set(parts).size).toBe(parts.length);
  });

  it('resumes on another instance', async () => {
    const first = start();
    await first.cache.documents.updated('seen');
    const { cursor } = (await poll(first)).last();
    await first.cache.documents.updated('missed');
    expect((await poll(start({}, {}, first.log), cursor)).changes()).toEqual([named('updated', 'missed')]);
  });

  it("starts afresh from a cursor that is damaged, or another scope's", async () => {
    const server = start();
    const { cursor } = (await poll(server)).last();
    const moved = cursor.replace(/\.(.)/, (_, digit) => (digit === '0' ? '.1' : '.0'));
    for (const bad of [moved, cursor.slice(0, -1), '%00', '1.2.3']) {
      expect((await poll(server, bad)).messages[0]?.afresh).toBe(true);
    }
    server.grant = { scope: 'rival' };
    expect((await poll(server, cursor)).messages[0]?.afresh).toBe(true);
  });

  it('gets a lag window after a gap', async () => {
    const server = start({}, {}, memoryChangeLog({ records: 2, bytes: 2 ** 20 }));
    const { cursor } = (await poll(server)).last();
    for (const id of manyIds(10)) await server.cache.documents.updated(id);
    expect((await poll(server, cursor)).changes()).toEqual(CLEAR);
  });

  it('if new, is told of the changes that servers may still lag behind, or that they are unknown', async () => {
    const clock = manualClock();
    const server = start({ clock, maxChangeLag: '10s', indexLag: '2s' });
    await server.cache.documents.updated('old');
    clock.advance('5s');
    await server.cache.documents.updated('recent');
    clock.advance('8s');
    const heard = await poll(server);
    expect(heard.changes()).toEqual([['wipe'], named('updated', 'recent')]);
    expect(heard.last().lag).toBe(12_000);

    const newcomer = start({ clock }, {}, server.log);
    expect((await poll(newcomer)).changes()).toEqual(CLEAR);
    clock.advance('30s');
    expect((await poll(newcomer)).changes()).toEqual([['wipe']]);
  });

  it('is given a window that ends, by a server with no bound on its lag', async () => {
    expect((await poll(start({ maxChangeLag: Number.POSITIVE_INFINITY }))).last().lag).toBe(30_000);
  });

  it('is vouched to only for what the server has confirmed', async () => {
    const clock = manualClock();
    const server = start({ clock });
    const heard = await follow(server);
    const beat = async () => {
      const { length } = heard.messages;
      clock.advance(1000);
      await vi.waitFor(() => expect(heard.messages.length).toBeGreaterThan(length), PATIENT);
      return heard.last().completeFor;
    };
    expect(await beat()).toBe(1000);
    server.isCutFromLog = true;
    expect([await beat(), await beat()]).toEqual([1000, 1000]);
    expect((await request(server)).status).toBe(503);
  });

  it('is let go when the cache closes, or the log starts afresh', async () => {
    const server = start();
    const before = await follow(server);
    const { follower } = engineOf(server.cache).changes;
    await server.log.read({ ...follower.place, position: 99 });
    await follower.catchUp();
    expect(await before.ended).toBe('cleanly');

    const after = await follow(server);
    expect(after.last().series).not.toBe(before.last().series);
    await server.cache.close();
    expect(await after.ended).toBe('cleanly');
    expect((await request(server)).status).toBe(503);
  });

  it('that stalls is not queued for, and later gets every change once, in order', async () => {
    const server = start();
    const { cursor } = (await poll(server)).last();
    const stalled = await request(server, `ragtier-after=${cursor}&ragtier-beat=10000`);
    const enqueue = vi.spyOn(ReadableStreamDefaultController.prototype, 'enqueue');
    onTestFinished(() => enqueue.mockRestore());
    const ids = manyIds(200_000);
    await server.cache.documents.updated(ids);
    await nextTurn();
    expect(enqueue.mock.calls.reduce((sum, [bytes]) => sum + bytes.length, 0)).toBeLessThan(500_000);

    const heard = listen(stalled);
    await server.cache.documents.updated('last');
    await vi.waitFor(() => expect(heard.changes().at(-1)).toEqual(named('updated', 'last')), PATIENT);
    expect(
      heard
        .changes()
        .flatMap(([, numbers]) => numbers)
        .join(),
    ).toBe([...ids, 'last'].map(fingerprint).join());
  });

  it('costs no reading and no encoding of its own, among a thousand', async () => {
    const server = start({ clock: manualClock() });
    const all = await Promise.all(manyIds(1000).map(() => follow(server)));
    const read = vi.spyOn(server.log, 'read');
    const encode = vi.spyOn(TextEncoder.prototype, 'encode');
    onTestFinished(() => encode.mockRestore());
    await server.cache.documents.updated('doc');
    await vi.waitFor(
      () => expect(all.filter((heard) => heard.changes().length === 1)).toHaveLength(1000),
      PATIENT,
    );
    expect(read.mock.calls.length).toBeLessThan(3);
    expect(encode.mock.calls.filter(([text]) => text?.startsWith('data:'))).toHaveLength(1);
  });
});
