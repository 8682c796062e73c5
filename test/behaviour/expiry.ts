import { expect, it, vi } from 'vitest';
import { heldLoader, sourceOf, type World, wordSearch } from './world.ts';

const counter = () => {
  const load = vi.fn(() => load.mock.calls.length);
  return load;
};

export function expiryTests(world: World) {
  it('expires on time however hot the entry is, on every instance', async () => {
    const { cache, clock, open } = world({ ttl: '1s', jitter: 0 });
    const load = counter();
    const other = open();
    for (let read = 0; read < 10; read++) {
      expect(await cache.getOrLoad('k', load)).toBe(1);
      await cache.flush();
      expect(await other.get('k')).toBe(1);
      clock.advance(100);
    }
    expect([await cache.get('k'), await other.get('k'), await open().get('k')]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  it('spreads expiry over the last fifth of ttl, never past it', async () => {
    const { cache, clock } = world({ ttl: 100_000 });
    const search = wordSearch(cache);
    const found = await Promise.all(Array.from({ length: 200 }, (_, i) => search.lookup(`q${i}`)));
    const slices = new Set(found.map(({ expiresAt }) => Math.ceil((expiresAt - clock.now()) / 1000)));
    expect([Math.min(...slices), Math.max(...slices), slices.size]).toEqual([81, 100, 20]);
  });

  it('takes the nearest ttl, Infinity included', async () => {
    const { cache, clock, open } = world({ ttl: '1s' });
    const search = wordSearch(cache, { ttl: '1m' });
    await Promise.all([cache.set('k', 1), search('a'), search('b', {}, { ttl: Number.POSITIVE_INFINITY })]);
    await cache.flush();
    clock.advance('2s');
    expect([await cache.get('k'), await sourceOf(search, 'a')]).toEqual([undefined, 'memory']);
    clock.advance('2h');
    expect(await sourceOf(search, 'a')).toBe('origin');
    expect((await wordSearch(open()).peek('b')).expiresAt).toBe(Number.POSITIVE_INFINITY);
  });

  it('lets a loader set its ttl, or keep a degraded result out altogether', async () => {
    const { cache, clock } = world({ staleIfError: '1h' });
    const search = cache.retriever('faq', (query, _, { setTtl }) => {
      setTtl(query === 'degraded' ? 0 : '2s');
      return [query];
    });
    expect([await search('degraded'), await search('brief')]).toEqual([['degraded'], ['brief']]);
    expect(cache.stats().tiers.memory.entries).toBe(1);
    expect([await sourceOf(search, 'degraded'), await sourceOf(search, 'brief')]).toEqual([
      'origin',
      'memory',
    ]);
    clock.advance('2s');
    expect(await sourceOf(search, 'brief')).toBe('origin');
  });

  it('keeps a copy in memory no longer than its maxAge', async () => {
    const { cache, clock, stores } = world({ memory: { maxAge: '10s' } });
    const search = wordSearch(cache);
    await search('a');
    await cache.flush();
    clock.advance('10s');
    expect([await sourceOf(search, 'a'), await sourceOf(search, 'a')]).toEqual([stores[0], 'memory']);
  });

  it('answers at once within staleWhileRevalidate, with one refresh for all instances', async () => {
    const { cache, clock, open } = world({ ttl: '1s', jitter: 0, staleWhileRevalidate: '10s' });
    const { load, call, calls } = heldLoader();
    await cache.retriever('faq', () => 'old')('q');
    await cache.flush();
    clock.advance('1s');
    const instances = [cache, open()];
    const readAll = () =>
      Promise.all([...instances, ...instances].map((each) => each.retriever('faq', load).lookup('q')));
    for (const found of await readAll())
      expect(found).toMatchObject({ value: 'old', stale: true, reason: 'expired' });
    expect(await cache.retriever('faq', load).peek('q')).toMatchObject({ stale: true });

    await call(1);
    // Without Web Locks, each tab refreshes for itself.
    const expected = typeof window !== 'undefined' && !navigator.locks ? 2 : 1;
    await call(expected);
    for (const { resolve } of calls) resolve('new');
    await Promise.all(instances.map((each) => each.flush()));
    for (const found of await readAll()) expect(found).toMatchObject({ value: 'new', stale: false });
    expect(calls).toHaveLength(expected);
    clock.advance('11s');
    expect(await cache.retriever('faq', () => 'newest')('q')).toBe('newest');
  });

  it('starts the stale window at the first change, and its refresh within 3 s', async () => {
    const { cache, clock } = world({ staleWhileRevalidate: '10s' });
    const { load, call, calls } = heldLoader();
    const search = wordSearch(cache);
    await Promise.all([search('a'), cache.getOrLoad('k', () => 'old')]);
    clock.advance('1s');
    await cache.expireAll();
    expect(await cache.getOrLoad('k', load)).toBe('old');
    expect(calls).toHaveLength(0);
    clock.advance('3s');
    (await call(1)).resolve('new');

    await cache.expireAll();
    clock.advance(6999);
    expect(await search.peek('a')).toMatchObject({
      stale: true,
      reason: 'outdated',
      expiresAt: clock.now() - 9999,
    });
    clock.advance(1);
    expect(await search.peek('a')).toBeUndefined();
  });

  it('rests after a failed refresh, and reports it', async () => {
    const { cache, clock } = world({ ttl: '1s', staleWhileRevalidate: '1m' });
    const errors = vi.fn();
    cache.on('error', errors);
    const failing = vi.fn(() => Promise.reject(new Error('down')));
    await cache.getOrLoad('k', () => 'old');
    for (let second = 1; second <= 2; second++) {
      clock.advance('1s');
      for (let read = 0; read < 3; read++) {
        expect(await cache.getOrLoad('k', failing)).toBe('old');
        await cache.flush();
      }
      expect(failing).toHaveBeenCalledTimes(second);
    }
    expect(errors).toHaveBeenCalledWith({ source: 'refresh', error: new Error('down') });
  });

  it('answers with the old value within staleIfError, from a store too, and not after', async () => {
    const { cache, clock, open } = world({ ttl: '1s', jitter: 0, staleIfError: '10s' });
    const failing = (from) => from.retriever('faq', () => Promise.reject(new Error('down')));
    await cache.retriever('faq', () => 'old')('q');
    await cache.flush();
    clock.advance('5s');
    for (const from of [cache, open()])
      expect(await failing(from).lookup('q')).toMatchObject({ value: 'old', stale: true });
    clock.advance('6s');
    await expect(failing(cache)('q')).rejects.toThrow('down');
  });

  it('never misses a hot key under refreshAhead', async () => {
    const { cache, clock } = world({ ttl: '10s', jitter: 0, refreshAhead: '2s' });
    const load = counter();
    for (let second = 0; second < 20; second++) {
      await cache.getOrLoad('k', load);
      await cache.flush();
      clock.advance('1s');
    }
    expect(cache.stats()).toMatchObject({ misses: 1, staleHits: 0, loads: 3 });
  });
}
