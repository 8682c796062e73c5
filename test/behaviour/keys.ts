import { ArgumentError, limits } from '@ragtier/core';
import { expect, it, vi } from 'vitest';
import { heldLoader, sourceOf, type World, wordSearch } from './world.ts';

const AWKWARD = [
  'a',
  'a:b',
  '1:a',
  'a|',
  '|a',
  '{a}',
  '*',
  '[a]?',
  "a'--",
  '"a"',
  '../a',
  '\0',
  '\0=|a',
  '\ud800',
  '\ud801',
  '\ufffd',
  '__proto__',
];

export function keyTests(world: World) {
  it('treats spellings of one query alike, and hands the loader the query as typed', async () => {
    const retrieve = vi.fn(() => ['a']);
    const search = world().cache.retriever('faq', retrieve);
    await search('  Caf\u00e9   Hours? ', { topK: 5, lang: 'fr' });
    await search('cafe\u0301 hours?', { lang: 'fr', topK: 5 });
    expect(retrieve).toHaveBeenCalledExactlyOnceWith(
      '  Caf\u00e9   Hours? ',
      { topK: 5, lang: 'fr' },
      expect.anything(),
    );
  });

  it('tells apart params, retrievers, versions, models and a custom normalize', async () => {
    const { cache, open } = world();
    let loads = 0;
    const retrieve = () => ++loads;
    const search = cache.retriever('faq', retrieve);
    const readAll = async () => [
      await search('q', { acl: new Set(['a']) }),
      await search('q', { acl: new Set(['b']) }),
      await search('q'),
      await cache.retriever('other', retrieve)('q'),
      await cache.retriever('faq', retrieve, { version: 2 })('q'),
      await cache.retriever('faq', retrieve, { normalize: (query) => query })('Q'),
      await cache.byId('faq', retrieve)('q'),
      await cache.getOrLoad('q', retrieve),
    ];
    expect(await readAll()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(await readAll()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    await cache.flush();
    expect(await open({ model: 'new' }).retriever('faq', retrieve)('q')).toBe(9);
    expect(await open().retriever('faq', retrieve)('q')).toBe(3);
  });

  it('loads with the params as they were at the call', async () => {
    const search = world().cache.retriever('faq', (_, { filter }) => filter.year);
    const params = { filter: { year: 0 } };
    const reads = [2025, 2026].map((year) => {
      params.filter.year = year;
      return search('q', params);
    });
    expect(await Promise.all(reads)).toEqual([2025, 2026]);
  });

  it('never lets awkward keys and scopes collide, in memory or below', async () => {
    const { cache, only, stores } = world();
    const scopes = [
      {},
      ...AWKWARD.map((scope) => ({ scope })),
      { scope: ['a', 'b'] },
      { scope: ['a', '1:a'] },
    ];
    const asks = scopes.flatMap((options) => AWKWARD.map((key) => ({ key, options })));
    const readAll = (from, load) =>
      Promise.all(asks.map(({ key, options }, i) => from.getOrLoad(key, () => load(i), options)));
    const own = asks.map((_, i) => i);
    expect(await readAll(cache, (i) => i)).toEqual(own);
    await cache.flush();
    for (const store of stores) expect(await readAll(only(store), () => 'reloaded')).toEqual(own);
  });

  it('keeps caches with awkward names apart', async () => {
    const { open } = world();
    const suffix = Math.random();
    const names = ['*', '{a}', 'a:b', '../a', '\0', '\ud800', '\ud801', 'A', 'a'].map(
      (name) => name + suffix,
    );
    const caches = names.map((name) => open({ name, memory: false }));
    for (const [i, cache] of caches.entries()) await cache.set('k', i);
    await Promise.all(caches.map((cache) => cache.flush()));
    await caches[0].clear();
    await caches[0].flush();
    expect(await Promise.all(caches.map((cache) => cache.get('k')))).toEqual([
      undefined,
      1,
      2,
      3,
      4,
      5,
      6,
      7,
      8,
    ]);
  });

  it('never shares a load in flight between scopes', async () => {
    const { load, call, calls } = heldLoader();
    const search = world().cache.retriever('faq', load);
    const reads = [['acme', 'ann'], 'acme'].map((scope) => search('q', {}, { scope }));
    await call(2);
    for (const { context, resolve } of calls) resolve(String(context.scope));
    expect(await Promise.all(reads)).toEqual(['acme,ann', 'acme']);
    expect(await search('q', {}, { scope: ['acme'] })).toBe('acme');
  });

  it('refuses an unset or missing scope before any load', async () => {
    const { cache } = world({ requireScope: true });
    const search = wordSearch(cache);
    for (const options of [
      undefined,
      {},
      { scope: undefined },
      { scope: '' },
      { scope: [] },
      { scope: ['a', undefined] },
    ]) {
      await expect(search('a', {}, options)).rejects.toThrow(ArgumentError);
    }
    await expect(cache.clear({ scope: undefined })).rejects.toThrow(ArgumentError);
    expect(cache.stats().loads).toBe(0);
    expect(await sourceOf(search, 'a', { scope: 't' })).toBe('origin');
  });

  it('refuses what cannot be a key, and arguments past a limit', async () => {
    const { cache } = world();
    const search = wordSearch(cache);
    const tooLong = 'x'.repeat(limits.keyLength + 1);
    const calls = [
      () => search('q', { rank: () => 1 }),
      () => search(undefined),
      () => search(tooLong),
      () => cache.get(tooLong),
      () => cache.get(''),
      () => cache.getOrLoad('k', 'value'),
      () => cache.get('k', { scope: Array(limits.scopeDepth + 1).fill('a') }),
      () => cache.documents.updated(undefined),
      () => cache.documents.updated([{ id: 1 }]),
      () => cache.documents.removed(Array(limits.idsPerChange + 1)),
    ];
    for (const call of calls) await expect(call()).rejects.toThrow(ArgumentError);
    expect(await cache.getOrLoad(tooLong.slice(1), () => 'fits')).toBe('fits');
  });
}
