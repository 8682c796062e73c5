import { readFileSync } from 'node:fs';
import { createCache, memoryChangeLog, memoryTier, readStamp } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';

function open(options) {
  const cache = createCache({ name: 'kb', memory: false, ...options });
  cache.on('error', () => {});
  onTestFinished(() => cache.close());
  return cache;
}

describe('a damaged entry', () => {
  async function setUp() {
    const written = [];
    const store = memoryTier();
    const tier = { ...store, served: undefined };
    tier.set = async (records) => void written.push(...records);
    tier.get = async (keys) => keys.map(() => tier.served);
    const cache = open({ tiers: [tier], changeLog: memoryChangeLog() });
    for (const key of ['k', 'another'])
      await cache.set(key, [{ key, at: new Date(5) }], { documents: ['d'] });
    await cache.flush();
    const readFrom = (bytes) => {
      tier.served = bytes;
      return cache.get('k');
    };
    const [own, foreign] = written.map((record) => new Uint8Array(record.bytes));
    expect(await readFrom(own)).toEqual([{ key: 'k', at: new Date(5) }]);
    return { cache, own, foreign, readFrom };
  }

  it('is a miss whichever bit is flipped and wherever it is cut', async () => {
    const { cache, own, readFrom } = await setUp();
    for (let at = 0; at < own.length; at++) {
      expect(await readFrom(own.subarray(0, at))).toBeUndefined();
      for (let bit = 0; bit < 8; bit++)
        expect(await readFrom(own.with(at, own[at] ^ (1 << bit)))).toBeUndefined();
    }
    expect(cache.stats().missesByReason).toEqual({ damaged: own.length * 9 });
  });

  it("is a miss if it is another key's, or anything else behind a true start", async () => {
    const { own, foreign, readFrom } = await setUp();
    expect(await readFrom(foreign)).toBeUndefined();
    await fc.assert(
      fc.asyncProperty(fc.nat(own.length - 8), fc.uint8Array({ maxLength: 400 }), async (kept, tail) => {
        expect(await readFrom(new Uint8Array([...own.subarray(0, kept), ...tail]))).toBeUndefined();
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

// The fixture is never written again: every later release must read it as it is.
it('opens the entries and log records of format 1', async () => {
  const stored = JSON.parse(readFileSync(new URL('fixtures/stored/format-1.json', import.meta.url), 'utf8'));
  const clock = manualClock({ start: stored.now });
  const tier = memoryTier({ clock });
  await tier.set(
    Object.entries(stored.entries).map(([key, base64]) => {
      const bytes = Buffer.from(base64, 'base64');
      return { key, bytes, keepUntil: Infinity, stamp: readStamp(bytes), tags: [] };
    }),
  );
  const head = { epoch: stored.epoch, position: stored.log.length };
  const read = async ({ position }) => ({ head, after: position, records: stored.log.slice(position) });
  const cache = open({ model: 'm1', clock, tiers: [tier], changeLog: { ...memoryChangeLog(), read } });

  expect(await cache.get('plain')).toStrictEqual({
    text: 'plain, “curly”, 中文, \ud83d',
    numbers: [1, -0, 2.5, 2 ** 40, 10n ** 30n],
    at: new Date(5),
    map: new Map([['set', new Set([null, undefined, true])]]),
    vector: new Float32Array([0.5, -1]),
  });
  expect(await cache.get('deleted')).toBeUndefined();
  expect(await cache.byId('chunks', () => 'reloaded')(7)).toBe('chunk');

  const search = cache.retriever('faq', () => [], { version: 2, staleWhileRevalidate: '1h' });
  const peek = (query, scope) => search.peek(query, { topK: 5, acl: new Set(['a']) }, { scope });
  expect(await peek(' KEPT', ['acme', 'ann'])).toMatchObject({
    value: ['kept'],
    documents: ['kept'],
    stale: false,
  });
  expect(await peek('reached', ['acme', 'ann'])).toMatchObject({ stale: true, reason: 'outdated' });
  expect(await peek('removed', ['acme', 'ann'])).toBeUndefined();
  expect(await peek('kept', 'cleared')).toBeUndefined();
});
