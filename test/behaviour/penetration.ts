import { RefusedError } from '@ragtier/core';
import { expect, it, vi } from 'vitest';
import { soon, sourceOf, type World } from './world.ts';

const ids = (prefix, length) => Array.from({ length }, (_, i) => `${prefix}${i}`);

function documentsOf(cache, corpus: Set<string>, options = {}) {
  const load = vi.fn((id) => (corpus.has(id) ? `text of ${id}` : undefined));
  const list = vi.fn(() => [...corpus]);
  return { load, list, get: cache.byId('documents', load, { ids: list, ...options }) };
}

export function penetrationTests(world: World) {
  it('refuses by validate before any tier or load', async () => {
    const { cache } = world();
    const search = cache.retriever('faq', () => ['a'], {
      validate: (query, { topK }) => query !== '' && topK < 50,
    });
    await expect(search('', { topK: 5 })).rejects.toThrow(RefusedError);
    await expect(search('q', { topK: 500 })).rejects.toThrow(RefusedError);
    await expect(
      cache.byId('chunks', () => 1, { validate: (id) => id.match(/^c\d+$/) })('x'),
    ).rejects.toThrow(RefusedError);
    await expect(cache.byId('chunks', () => 1, { validate: async () => false })('x')).rejects.toThrow(
      /validate/,
    );
    expect(cache.stats()).toMatchObject({ misses: 0, loads: 0 });
    expect(await search('q', { topK: 5 })).toEqual(['a']);
  });

  it('keeps an empty result for emptyTtl, or until a document is added', async () => {
    const { cache, clock } = world({ jitter: 0 });
    const search = cache.retriever('faq', () => ({ hits: [] }), { isEmpty: ({ hits }) => hits.length === 0 });
    const plain = vi.fn(() => null);
    const readBoth = async () => [
      await sourceOf(search, 'q'),
      await cache.getOrLoad('k', plain),
      plain.mock.calls.length,
    ];
    expect(await readBoth()).toEqual(['origin', null, 1]);
    clock.advance(59_999);
    expect(await readBoth()).toEqual(['memory', null, 1]);
    clock.advance(1);
    expect(await readBoth()).toEqual(['origin', null, 2]);
    await cache.documents.added('new');
    expect(await readBoth()).toEqual(['origin', null, 3]);
    expect((await search.lookup('brief', {}, { ttl: '2s' })).expiresAt).toBe(clock.now() + 2000);
  });

  it('lets each byId result cite its own id, and no other', async () => {
    const { cache } = world();
    const load = vi.fn((id) => `text ${id}`);
    const get = cache.byId('documents', load);
    await Promise.all([get(7), get('7'), get('8')]);
    await Promise.all([cache.documents.updated('7'), cache.documents.added('9')]);
    await Promise.all([get('7'), get('8')]);
    expect(load.mock.calls.map(([id]) => String(id)).sort()).toEqual(['7', '7', '8']);
  });

  it('passes at most 1% of unknown ids, and every known one', async () => {
    const { cache } = world();
    const { get, load } = documentsOf(cache, new Set(ids('doc-', 5000)));
    await get.ready();
    expect(new Set(await Promise.all(ids('invented-', 10_000).map((id) => get(id))))).toEqual(
      new Set([undefined]),
    );
    expect(load.mock.calls.length).toBeLessThan(100);
    expect(cache.stats().missesByReason.filtered).toBeGreaterThan(9900);
    expect(await Promise.all(ids('doc-', 100).map((id) => get(id)))).not.toContain(undefined);
  });

  it('learns of ids that any instance adds, also while it is being built', async () => {
    const { cache, open } = world();
    const corpus = new Set(['a']);
    const other = open();
    const add = (from, id) => from.documents.added(corpus.add(id) && id);
    const { get, list } = documentsOf(cache, corpus);
    list.mockImplementationOnce(async () => {
      const before = [...corpus];
      await add(cache, 'during');
      return before;
    });
    await get.ready();
    await add(other, 'after');
    expect(await get('during')).toBe('text of during');
    await soon(async () => expect(await get('after')).toBe('text of after'));
    expect(list).toHaveBeenCalledTimes(1);
  });

  it('does not hide an id that the origin is slow to list', async () => {
    const { cache } = world({ indexLag: '5s' });
    await cache.documents.added('new');
    const { get } = documentsOf(cache, new Set(['new']), { ids: () => [] });
    await get.ready();
    expect(await get('new')).toBe('text of new');
  });

  it('does not hide the chunks of an added document', async () => {
    const { cache } = world();
    const corpus = new Set(['a#1']);
    const { get } = documentsOf(cache, corpus, { documents: (text) => text.at(-3) });
    await get.ready();
    corpus.add('b#1');
    await cache.documents.added('b');
    expect(await get('b#1')).toBe('text of b#1');
  });

  it('rebuilds when it is overfull, has lost track or is old', async () => {
    const { cache, clock } = world();
    const corpus = new Set(['a']);
    const { get, list } = documentsOf(cache, corpus);
    await get.ready();
    await cache.documents.added(ids('more-', 3000).filter((id) => corpus.add(id)));
    await get('invented');
    await soon(() => expect(list).toHaveBeenCalledTimes(2));
    await get.ready();

    corpus.add('reindexed');
    await cache.expireAll();
    expect(await get('reindexed')).toBe('text of reindexed');
    await get.ready();
    corpus.add('unannounced');
    clock.advance('1h');
    expect(await get('unannounced')).toBe('text of unannounced');
  });

  it('lets every id through while the ids cannot be listed', async () => {
    const { cache } = world();
    const errors = vi.fn();
    cache.on('error', errors);
    const { get } = documentsOf(cache, new Set(['a']), { ids: () => Promise.reject(new Error('no list')) });
    expect(await get('a')).toBe('text of a');
    await soon(() => expect(errors).toHaveBeenCalledWith({ source: 'ids', error: new Error('no list') }));
    await expect(get.ready()).rejects.toThrow('no list');
  });
}
