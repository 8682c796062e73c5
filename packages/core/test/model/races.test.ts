// Interleavings that once let an old answer through, each played by hand.
import { type CacheOptions, createCache, memoryTier } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Link, LogServer } from './network.ts';

const LAG = 1000;
const CITES_D = { documents: ['D'] };
const fail = () => Promise.reject(new Error('The origin failed.'));
const turn = () => new Promise(setImmediate);

function fleet() {
  const clock = manualClock();
  const server = new LogServer(1000);
  const tier = memoryTier({ clock });
  const held: (() => void)[] = [];
  function open(options: Partial<CacheOptions> = {}) {
    const link = new Link(clock, held);
    const tiers = [link.tier('shared', { ...tier, traits: { timeout: 60_000 } }, () => {})];
    const cache = createCache({
      name: 'kb',
      clock,
      indexLag: 0,
      tiers,
      changeLog: link.log(server, 'log'),
      ...options,
    });
    cache.on('error', () => {});
    onTestFinished(() => cache.close());
    return Object.assign(cache, { link });
  }
  return { clock, server, tier, held, open };
}

it('reloads for a caller who joined after indexLag, even if a later change hides that window', async () => {
  const { clock, open } = fleet();
  const cache = open({ indexLag: LAG });
  await cache.documents.updated('D');
  const lagging: ((value: string) => void)[] = [];
  const first = cache.getOrLoad('key', () => new Promise((resolve) => lagging.push(resolve)), CITES_D);
  await vi.waitFor(() => expect(lagging).toHaveLength(1));
  clock.advance(LAG);
  const late = cache.getOrLoad('key', () => 'new', CITES_D);
  await turn();
  await cache.documents.updated('D');
  lagging[0]('old');
  expect([await first, await late]).toEqual(['old', 'new']);
});

it('does not hand a stored result to a caller who joined after the log was cut off', async () => {
  const { held, open } = fleet();
  const lock = { name: 'lock', release: async () => {}, watch() {}, close: async () => {} };
  const grants: ((granted: boolean[]) => void)[] = [];
  const acquire = () => new Promise<boolean[]>((resolve) => grants.push(resolve));
  const [writer, reader] = [open(), open({ maxChangeLag: 0, lock: { ...lock, acquire } })];
  const first = reader.getOrLoad('key', fail, CITES_D);
  await vi.waitFor(() => expect(grants).toHaveLength(1));
  await writer.getOrLoad('key', () => 'old', CITES_D);
  await writer.flush();
  reader.link.faults = { shared: 'slowReply', log: 'down' };
  grants[0]([true]);
  await vi.waitFor(() => expect(held).toHaveLength(1));

  await writer.documents.updated('D');
  const late = reader.getOrLoad('key', () => 'new', CITES_D);
  await turn();
  reader.link.faults = { log: 'down' };
  held[0]();
  expect([await first, await late]).toEqual(['old', 'new']);
});

it('never serves, even as stale, what a lagging origin gave after a removal that the log lost', async () => {
  const { clock, server, open } = fleet();
  const cache = open({ indexLag: LAG, staleIfError: '1h' });
  await cache.documents.removed('D');
  await server.lose(0);
  await cache.flush();
  expect(await cache.getOrLoad('key', () => 'removed text', CITES_D)).toBe('removed text');
  clock.advance(LAG);
  await expect(cache.getOrLoad('key', fail, CITES_D)).rejects.toThrow('The origin failed.');
});

it('keeps the window of a change that is followed in the log by older ones', async () => {
  const { clock, open } = fleet();
  const behind = { ...clock, now: () => clock.now() - 60_000 };
  await open().documents.added('A');
  await open({ clock: behind }).documents.added('B');
  const search = open({ indexLag: LAG }).retriever('faq', () => [clock.now()]);
  await search('query');
  clock.advance(LAG);
  expect(await search('query')).toEqual([clock.now()]);
});

it("drops a 'versioned' result of unknown sources for a removal in another scope", async () => {
  const cache = fleet().open({ strategy: 'versioned', scope: 'acme' });
  const search = cache.retriever('faq', () => ['text']);
  await search('query');
  await cache.documents.removed('D', { scope: 'bolt' });
  expect(await search.peek('query')).toBeUndefined();
});

it('erases from a tier that is up when the log goes down after a removal', async () => {
  const { tier, open } = fleet();
  const cache = open();
  await cache.getOrLoad('key', () => 'text', CITES_D);
  await cache.getOrLoad('other', () => 'text');
  await cache.flush();
  await cache.documents.removed('D');
  cache.link.faults = { log: 'down' };
  await cache.flush();
  expect((await tier.usage()).entries).toBe(1);
});

it('erases on clear in an instance that has never reached the log', async () => {
  const { tier, open } = fleet();
  const earlier = open();
  await earlier.getOrLoad('key', () => 'text');
  await earlier.close();
  expect((await tier.usage()).entries).toBe(1);
  const cache = open();
  cache.link.faults = { log: 'down' };
  await expect(cache.clear()).rejects.toThrow('has not reached the change log');
  await cache.flush();
  expect((await tier.usage()).entries).toBe(0);
});
