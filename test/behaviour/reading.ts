import { ArgumentError, ClosedError, limits, promoteAfter, UnstorableError } from '@ragtier/core';
import { expect, it, vi } from 'vitest';
import { sourceOf, type World, wordSearch } from './world.ts';

class Chunk {
  id = 'a';
  text = 'hello';
}

const rich = () => ({
  at: new Date(5),
  map: new Map([[1, new Set(['x'])]]),
  big: 2n ** 70n,
  vector: new Float32Array([0.5, -1]),
  missing: undefined,
  text: 'half an emoji \ud83d, a NUL \0 and 中文',
  own: JSON.parse('{"__proto__":{"admin":true}}'),
});

export function readingTests(world: World) {
  it('answers from the origin, then memory, and after a restart from each store', async () => {
    const { cache, clock, open, only, stores } = world({ jitter: 0 });
    const search = wordSearch(cache);
    const loaded = { value: ['a', 'b'], stale: false, documents: ['a', 'b'] };
    const times = { loadedAt: clock.now(), expiresAt: clock.now() + 3_600_000 };
    expect(await search.lookup('a b')).toEqual({ ...loaded, ...times, source: 'origin', reason: 'absent' });
    expect(await search.lookup('a b')).toEqual({ ...loaded, ...times, source: 'memory', reason: undefined });
    await cache.close();

    for (const source of stores) {
      expect(await wordSearch(only(source)).lookup('a b')).toEqual({ ...loaded, ...times, source });
    }
    const restarted = wordSearch(open());
    expect(await sourceOf(restarted, 'a b')).toBe(stores[0]);
    expect(await sourceOf(restarted, 'a b')).toBe('memory');
  });

  it('gives equal values of the same types from the miss and from every tier', async () => {
    const { cache, only, stores } = world();
    const values = [rich(), 0, false, '', null, undefined, [], -0, Number.NaN];
    const load = vi.fn((i) => values[i]);
    const readAll = (from) => Promise.all(values.map((_, i) => from.getOrLoad(`k${i}`, () => load(i))));
    for (let round = 0; round < 5; round++) expect(await readAll(cache)).toStrictEqual(values);
    await cache.flush();
    for (const store of stores) expect(await readAll(only(store))).toStrictEqual(values);
    expect(load).toHaveBeenCalledTimes(values.length);
  });

  it('turns a class instance into plain data for the first caller too', async () => {
    expect(await world().cache.getOrLoad('k', () => new Chunk())).toStrictEqual({ id: 'a', text: 'hello' });
  });

  it('lets neither the loader nor a caller alter what others get', async () => {
    const { cache } = world();
    const original = [{ n: 2 }, { n: 1 }];
    const [first, second] = await Promise.all([1, 2].map(() => cache.getOrLoad('k', () => original)));
    first.reverse();
    original.pop();
    expect(second).toEqual([{ n: 2 }, { n: 1 }]);
    for (let hit = 0; hit < 6; hit++) {
      const value = await cache.get('k');
      expect(value).toEqual([{ n: 2 }, { n: 1 }]);
      value[0].n = 99;
    }
  });

  it("shares one frozen value under values: 'frozen', unless part of it cannot be frozen", async () => {
    const { cache } = world({ values: 'frozen' });
    const first = await cache.getOrLoad('plain', () => [{ n: 1 }]);
    expect(await cache.get('plain')).toBe(first);
    expect(Object.isFrozen(first[0])).toBe(true);

    (await cache.getOrLoad('map', () => ({ map: new Map([[1, 2]]) }))).map.clear();
    (await cache.get('map')).map.clear();
    expect(await cache.get('map')).toEqual({ map: new Map([[1, 2]]) });
  });

  it('returns what it cannot store uncached, and reports it', async () => {
    const { cache } = world();
    const errors = vi.fn();
    cache.on('error', errors);
    const live = { run: () => 1 };
    expect(await cache.getOrLoad('live', () => live)).toBe(live);
    expect(errors).toHaveBeenCalledWith({ source: 'value', error: expect.any(UnstorableError) });
    await expect(cache.set('live', live)).rejects.toThrow(UnstorableError);

    const ids = Array.from({ length: limits.documentsPerEntry + 1 }, (_, i) => i);
    const both = await Promise.all(
      [1, 2].map(() => cache.getOrLoad('many', () => ids, { documents: (v) => v })),
    );
    expect(both).toEqual([ids, ids]);
    expect(both[0]).not.toBe(both[1]);
    expect(await Promise.all([cache.get('live'), cache.get('many')])).toEqual([undefined, undefined]);
  });

  it('gets, sets and deletes, in the order of the calls', async () => {
    const { cache, open } = world({ memory: false });
    expect(await cache.get('k')).toBeUndefined();
    await Promise.all([cache.set('k', 1), cache.set('k', 2), cache.set('gone', 1), cache.delete('gone')]);
    expect([await cache.get('k'), await cache.get('gone')]).toEqual([2, undefined]);
    await cache.flush();
    const later = open();
    expect([await later.get('k'), await later.get('gone')]).toEqual([2, undefined]);
  });

  it('peeks with no load and no heat, and deletes one result', async () => {
    const { cache, open, stores } = world();
    expect(await wordSearch(cache).peek('a')).toBeUndefined();
    await Promise.all(['a', 'b'].map((query) => wordSearch(cache)(query)));
    await cache.flush();
    const other = open();
    const search = wordSearch(other);
    for (const _ of [1, 2]) expect(await search.peek('a')).toMatchObject({ value: ['a'], source: stores[0] });
    expect(other.stats()).toMatchObject({ hits: 0, misses: 0 });
    await search.delete('A ');
    expect([await search.peek('a'), (await search.peek('b')).value]).toEqual([undefined, ['b']]);
  });

  it('keeps memory within its bounds, and finds what it evicted below', async () => {
    const { cache } = world({ memory: { maxBytes: '64kB' } });
    const load = vi.fn(() => 'x'.repeat(3000));
    const readAll = () => Promise.all(Array.from({ length: 300 }, (_, i) => cache.getOrLoad(`k${i}`, load)));
    await readAll();
    await cache.flush();
    await readAll();
    expect(load).toHaveBeenCalledTimes(300);
    const { bytes, entries } = cache.stats().tiers.memory;
    expect(bytes).toBeLessThanOrEqual(65_536);
    expect(entries).toBeGreaterThan(10);
  });

  it('moves an entry up one tier for every n hits under promoteAfter', async () => {
    const { stores, open } = world({ placement: promoteAfter(2) });
    const cache = open({ tiers: (tiers) => tiers.filter((tier) => stores.includes(tier.name)) });
    const sources = [];
    for (let read = 0; read < 2 * stores.length + 2; read++) {
      sources.push(await sourceOf(wordSearch(cache), 'a'));
      await cache.flush();
    }
    expect(sources).toEqual(['origin', ...stores.toReversed().flatMap((store) => [store, store]), 'memory']);
  });

  it('counts and announces what happens', async () => {
    const { cache, clock } = world();
    const seen = [];
    const stop = ['hit', 'miss', 'load', 'change'].map((type) =>
      cache.on(type, (e) => seen.push({ type, ...e })),
    );
    const search = cache.retriever('faq', () => {
      clock.advance(40);
      return ['a'];
    });
    await Promise.all([search('Q'), search('q')]);
    await search('q');
    await cache.documents.added('b');
    for (const unsubscribe of stop) unsubscribe();
    await search('q');

    expect(seen).toMatchObject([
      { type: 'miss', name: 'faq', query: 'Q', reason: 'absent' },
      { type: 'miss', query: 'q' },
      { type: 'load', name: 'faq', duration: 40, failed: false, background: false },
      { type: 'hit', source: 'memory', stale: false, timeSaved: 40 },
      { type: 'change', kind: 'added' },
    ]);
    const counts = { hits: 1, misses: 3, loads: 2, sharedLoads: 1, originTimeSaved: 80 };
    expect(cache.stats()).toMatchObject({
      ...counts,
      missesByReason: { absent: 2, outdated: 1 },
      retrievers: { faq: counts },
      tiers: { memory: { hits: 1, entries: 1 } },
      changeLog: { position: 1, current: true, unlogged: 0 },
    });
  });

  it('is not disturbed by a listener that throws', async () => {
    const { cache } = world();
    const errors = vi.fn(() => Promise.reject(new Error('and this one too')));
    cache.on('error', errors);
    cache.on('miss', () => {
      throw new Error('listener');
    });
    expect(await cache.getOrLoad('k', () => 1)).toBe(1);
    expect(errors).toHaveBeenCalledExactlyOnceWith({ source: 'listener', error: new Error('listener') });
  });

  it.each([
    [{ tll: 5 }, /Unknown option tll\. Use one of: .*ttl/],
    [{ ttl: '1h30m' }, /ttl must be milliseconds/],
    [{ ttl: '5M' }, /ttl must be/],
    [{ ttl: -1 }, /ttl must be/],
    [{ ttl: Number.NaN }, /ttl must be/],
    [{ memory: { maxBytes: 'lots' } }, /memory\.maxBytes must be/],
    [{ origin: { concurrency: 0 } }, /origin\.concurrency must be/],
    [{ strategy: 'lazy' }, /strategy must be one of 'hybrid'/],
    [{ scope: undefined }, /scope must be/],
    [{ name: '' }, /name must be/],
    [{ tiers: [{}] }, /tiers must be an object with the methods get/],
  ])('refuses the options %o at once', (options, message) => {
    const { open } = world();
    expect(() => open(options)).toThrow(ArgumentError);
    expect(() => open(options)).toThrow(message);
  });

  it('refuses work once closed, and may be closed twice', async () => {
    const { cache } = world();
    await cache.set('k', 1);
    await Promise.all([cache.close(), cache.close()]);
    await expect(cache.get('k')).rejects.toThrow(ClosedError);
    await expect(cache.documents.removed('a')).rejects.toThrow(ClosedError);
  });
}
