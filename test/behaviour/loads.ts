import { OverloadError, TimeoutError } from '@ragtier/core';
import { expect, it, vi } from 'vitest';
import { heldLoader, missed, soon, type World } from './world.ts';

const range = (length) => Array.from({ length }, (_, i) => i);
const outcome = (promise) => promise.catch((error) => error);

export function loadTests(world: World) {
  it('loads once for all callers, fails them once, and caches no error', async () => {
    const { cache } = world();
    const { load, call, calls } = heldLoader();
    const failing = range(50).map(() => outcome(cache.getOrLoad('k', load)));
    await missed(cache, 50);
    const error = new Error('down');
    (await call(1)).reject(error);
    expect(new Set(await Promise.all(failing))).toEqual(new Set([error]));

    const reads = range(50).map(() => cache.getOrLoad('k', load));
    (await call(2)).resolve('value');
    expect(new Set(await Promise.all(reads))).toEqual(new Set(['value']));
    expect(calls).toHaveLength(2);
    expect(cache.stats()).toMatchObject({ loads: 2, failedLoads: 1 });
  });

  it('aborts a shared load only when its last caller has left, and stores nothing of it', async () => {
    const { cache } = world();
    const { load, call } = heldLoader();
    const callers = [new AbortController(), new AbortController()];
    const [first, second] = callers.map(({ signal }) => outcome(cache.getOrLoad('k', load, { signal })));
    await missed(cache, 2);
    const { context, resolve } = await call(1);
    callers[0].abort('first left');
    expect([await first, context.signal.aborted]).toEqual(['first left', false]);
    callers[1].abort('second left');
    expect([await second, context.signal.aborted]).toEqual(['second left', true]);
    resolve('partial');
    expect(await cache.getOrLoad('k', () => 'whole')).toBe('whole');
    await expect(cache.get('k', { signal: callers[0].signal })).rejects.toBe('first left');
  });

  it("does not let one caller's abort hurt another", async () => {
    const { cache } = world();
    const { load, call } = heldLoader();
    const leaver = new AbortController();
    const reads = [
      outcome(cache.getOrLoad('k', load, { signal: leaver.signal })),
      cache.getOrLoad('k', load),
    ];
    await missed(cache, 2);
    leaver.abort('left');
    (await call(1)).resolve('value');
    expect(await Promise.all(reads)).toEqual(['left', 'value']);
  });

  it('gives up on a load at origin.timeout, and frees its slot', async () => {
    const { cache, clock } = world({ origin: { timeout: '2s', concurrency: 1 } });
    const { load, call } = heldLoader();
    const read = outcome(cache.getOrLoad('k', load));
    const { context } = await call(1);
    clock.advance('2s');
    expect(await read).toBeInstanceOf(TimeoutError);
    expect(context.signal.aborted).toBe(true);
    expect(await cache.getOrLoad('k', () => 'next')).toBe('next');
  });

  it('keeps the origin within its concurrency after expireAll under 1,000 callers', async () => {
    const { cache } = world({ origin: { concurrency: 5 } });
    let running = 0;
    let most = 0;
    const search = cache.retriever('faq', async (query) => {
      most = Math.max(most, ++running);
      for (const _ of range(20)) await null;
      running--;
      return query;
    });
    const queries = range(1000).map((i) => `q${i % 250}`);
    await Promise.all(queries.map((query) => search(query)));
    await cache.expireAll();
    expect(await Promise.all(queries.map((query) => search(query)))).toEqual(queries);
    expect([most, cache.stats().loads]).toEqual([5, 500]);
  });

  it('refuses past a full queue, or answers stale; and never starts a load that nobody wants', async () => {
    const { cache, clock } = world({ origin: { concurrency: 1, queue: 1 }, ttl: '1s', staleIfError: '1m' });
    const { load, call } = heldLoader();
    await cache.getOrLoad('known', () => 'old');
    clock.advance('1s');
    const running = cache.getOrLoad('running', load);
    const { resolve } = await call(1);
    const leaver = new AbortController();
    const unwanted = vi.fn();
    const waiting = ['a', 'b'].map((key) =>
      outcome(cache.getOrLoad(key, unwanted, { signal: leaver.signal })),
    );
    expect(await Promise.race(waiting)).toBeInstanceOf(OverloadError);
    expect(await cache.getOrLoad('known', unwanted)).toBe('old');

    leaver.abort();
    resolve('done');
    expect([await running, await cache.getOrLoad('next', () => 'next')]).toEqual(['done', 'next']);
    expect(unwanted).not.toHaveBeenCalled();
  });

  it('lets loaders call the cache, even for their own key, with every slot taken', async () => {
    const { cache } = world({ origin: { concurrency: 2 } });
    const chain = (id, depth, signal?) =>
      cache.getOrLoad(
        `${id}-${depth}`,
        async (context) => (depth === 0 ? 0 : 1 + (await chain(id, depth - 1, context.signal))),
        { signal },
      );
    expect(await Promise.all(range(10).map((id) => chain(id, 3)))).toEqual(range(10).map(() => 3));
    // Each child is already queued, as another caller's load, when its parent asks for it.
    const reads = [chain('a', 1), chain('b', 1), chain('a', 0), chain('b', 0)];
    expect(await Promise.all(reads)).toEqual([1, 1, 0, 0]);
    expect(
      await cache.getOrLoad('self', ({ signal }) => cache.getOrLoad('self', () => 'inner', { signal })),
    ).toBe('inner');
  });

  it("holds a nested load to its own source's concurrency", async () => {
    const { cache } = world();
    const { load, call, calls } = heldLoader();
    const inner = cache.retriever('inner', load, { origin: { concurrency: 1 } });
    const outer = cache.retriever('outer', (query, _, { signal }) => inner(query, {}, { signal }));
    const reads = Promise.all(range(5).map((n) => outer(`q${n}`)));
    await missed(cache, 10);
    for (const n of range(5)) {
      await call(n + 1);
      await cache.flush();
      expect(calls).toHaveLength(n + 1);
      calls[n].resolve('found');
    }
    expect(await reads).toEqual(range(5).map(() => 'found'));
  });

  it('lets two sources wait for each other with every slot taken', async () => {
    const { cache } = world({ origin: { concurrency: 1 } });
    const gate = heldLoader();
    const a = cache.retriever('a', (_query, _, { signal }) => b('leaf', {}, { signal }));
    const b = cache.retriever('b', async (query, _, { signal }) => {
      if (query === 'leaf') return 'leaf';
      await gate.load();
      return a('middle', {}, { signal });
    });
    const top = b('top');
    const held = await gate.call(1);
    // It runs, and its own child is queued behind `top`, before `top` comes to wait for it.
    const middle = a('middle');
    await missed(cache, 3);
    await cache.flush();
    held.resolve();
    expect(await Promise.all([top, middle])).toEqual(['leaf', 'leaf']);
  });

  it('gives a loader no stale answer, which it would pass off as fresh', async () => {
    const { cache } = world();
    let corpus: string[] | undefined = ['a'];
    const stale = { staleWhileRevalidate: '1h', staleIfError: '1h' };
    const inner = cache.retriever('inner', () => corpus ?? Promise.reject(new Error('down')), stale);
    const outer = cache.retriever('outer', (query, _, { signal }) => inner(query, {}, { signal }));
    await outer('q');
    corpus = undefined;
    await cache.documents.added('b');
    await expect(outer('q')).rejects.toThrow('down');
    corpus = ['a', 'b'];
    expect(await outer('q')).toEqual(['a', 'b']);
  });

  it('warms what is missing with bounded concurrency, and reports progress and failures', async () => {
    const { cache, open } = world();
    const { load, call, calls } = heldLoader();
    await cache.retriever('faq', () => ['cached'])('a', { topK: 3 });
    const onProgress = vi.fn();
    const warming = cache
      .retriever('faq', load)
      .warm(['a', 'b', 'c', 'd'], { params: { topK: 3 }, concurrency: 2, onProgress });
    await call(2);
    expect(calls).toHaveLength(2);
    calls[0].resolve(['b']);
    calls[1].resolve(['c']);
    (await call(3)).reject(new Error('down'));
    expect(await warming).toEqual({
      loaded: 2,
      cached: 1,
      failed: [{ query: 'd', error: new Error('down') }],
    });
    expect(onProgress).toHaveBeenCalledTimes(4);
    expect(onProgress).toHaveBeenLastCalledWith({ done: 4, total: 4, loaded: 2, cached: 1, failed: 1 });
    expect(await open().retriever('faq', load).peek('b', { topK: 3 })).toBeDefined();
  });

  it('stops warming when aborted', async () => {
    const { cache } = world();
    const { load, call, calls } = heldLoader();
    const stop = new AbortController();
    const search = cache.retriever('faq', load);
    const warming = outcome(search.warm(range(100).map(String), { concurrency: 1, signal: stop.signal }));
    const { context } = await call(1);
    stop.abort('enough');
    expect(await warming).toBe('enough');
    await soon(() => expect(context.signal.aborted).toBe(true));
    await cache.flush();
    expect(calls).toHaveLength(1);
  });
}
