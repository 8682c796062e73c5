import { expect, it, vi } from 'vitest';
import { heldLoader, missed, soon, sourceOf, type World, wordSearch } from './world.ts';

const STALE = { staleWhileRevalidate: '1h', staleIfError: '1h' };

async function fateOf(search, query, options?) {
  const found = await search.peek(query, {}, options);
  return !found ? 'dropped' : found.stale ? 'outdated' : 'kept';
}

const CHANGES = {
  delete: (cache) => cache.delete('k'),
  clear: (cache) => cache.clear(),
  expireAll: (cache) => cache.expireAll(),
  updated: (cache) => cache.documents.updated('d'),
  removed: (cache) => cache.documents.removed(['x', 'd']),
};

export function changeTests(world: World) {
  it.each([
    ['hybrid', 'removed', 'dropped', 'kept'],
    ['hybrid', 'updated', 'dropped', 'outdated'],
    ['hybrid', 'added', 'outdated', 'outdated'],
    ['active', 'removed', 'dropped', 'kept'],
    ['active', 'updated', 'dropped', 'kept'],
    ['active', 'added', 'outdated', 'outdated'],
    ['versioned', 'removed', 'dropped', 'dropped'],
    ['versioned', 'updated', 'dropped', 'dropped'],
    ['versioned', 'added', 'outdated', 'outdated'],
    ['ttl', 'removed', 'kept', 'kept'],
    ['ttl', 'updated', 'kept', 'kept'],
    ['ttl', 'added', 'kept', 'kept'],
  ])('under %s, %s leaves a citing result %s and another %s', async (strategy, kind, citing, other) => {
    const { cache, only, stores } = world(STALE);
    const search = wordSearch(cache, { strategy });
    await Promise.all([search('7 b'), search('c'), cache.set('plain', 1)]);
    await cache.flush();
    await cache.documents[kind](7);
    // The other instances have the default strategy: each entry carries its own.
    for (const from of [cache, ...stores.map((store) => only(store))]) {
      expect([await fateOf(wordSearch(from), '7 b'), await fateOf(wordSearch(from), 'c')]).toEqual([
        citing,
        other,
      ]);
      expect(await from.get('plain')).toBe(1);
    }
  });

  it('never guesses ids: a result with none, or an undefined one, cites every document', async () => {
    const { cache } = world({ strategy: 'active' });
    const unlisted = cache.retriever('unlisted', () => [{ id: 'a' }]);
    const partly = cache.retriever('partly', () => [{ id: 'a' }, {}], {
      documents: (hits) => hits.map((hit) => hit.id),
    });
    await Promise.all([unlisted('q'), partly('q')]);
    await cache.documents.removed('unrelated', { scope: 'elsewhere' });
    expect([await sourceOf(unlisted, 'q'), await sourceOf(partly, 'q')]).toEqual(['origin', 'origin']);
  });

  it.each([
    ['hybrid', 'added', 'outdated'],
    ['versioned', 'updated', 'dropped'],
  ])('under %s, a scope narrows %s to its own line, but not citations', async (strategy, kind, fate) => {
    const { cache } = world({ ...STALE, strategy });
    const search = wordSearch(cache);
    const line = [{}, { scope: 'acme' }, { scope: ['acme', 'sales'] }, { scope: ['acme', 'sales', 'ann'] }];
    const others = [{ scope: ['acme', 'legal'] }, { scope: 'globex' }, { scope: 'sales' }];
    const fates = (scopes) => Promise.all(scopes.map((options) => fateOf(search, 'a', options)));
    await Promise.all([...line, ...others].map((options) => search('a', {}, options)));

    await cache.documents[kind]('new', { scope: ['acme', 'sales'] });
    expect(await fates(line)).toEqual(line.map(() => fate));
    expect(await fates(others)).toEqual(others.map(() => 'kept'));
    await cache.documents.removed('a', { scope: ['acme', 'sales'] });
    expect(await fates(others)).toEqual(others.map(() => 'dropped'));
  });

  it('clears a scope and those below it, and no other', async () => {
    const { cache, open } = world();
    const scopes = [
      {},
      { scope: 'acme' },
      { scope: ['acme', 'ann'] },
      { scope: ['acme', 'ann', 'phone'] },
      { scope: ['acme', 'bob'] },
    ];
    await Promise.all(scopes.map((options) => cache.set('k', 1, { ...options, strategy: 'ttl' })));
    await cache.clear({ scope: ['acme', 'ann'] });
    await cache.flush();
    for (const from of [cache, open()]) {
      expect(await Promise.all(scopes.map((options) => from.get('k', options)))).toEqual([
        1,
        1,
        undefined,
        undefined,
        1,
      ]);
    }
  });

  it.each(Object.keys(CHANGES))(
    'after %s, a later reader does not wait for a load that began before',
    async (kind) => {
      const { cache, open } = world({ documents: ['d'] });
      const { load, call } = heldLoader();
      const early = cache.getOrLoad('k', load);
      const old = await call(1);
      await CHANGES[kind](cache);
      const late = cache.getOrLoad('k', load);
      (await call(2)).resolve('new');
      expect(await late).toBe('new');
      old.resolve('old');
      expect(await early).toBe('old');
      await cache.flush();
      expect([await cache.get('k'), await open().get('k')]).toEqual(['new', 'new']);
    },
  );

  it.each(Object.keys(CHANGES))(
    'stores nothing usable from a load that %s on another instance overtook',
    async (kind) => {
      const { cache, open } = world({ documents: ['d'] });
      const { load, call } = heldLoader();
      const early = cache.getOrLoad('k', load);
      const old = await call(1);
      await CHANGES[kind](open());
      old.resolve('old');
      await early;
      await cache.flush();
      expect([await cache.get('k'), await open().get('k')]).toEqual([undefined, undefined]);
    },
  );

  it('keeps a set value over a load that began before it', async () => {
    const { cache } = world();
    const { load, call } = heldLoader();
    const early = cache.getOrLoad('k', load);
    const old = await call(1);
    await cache.set('k', 'set');
    old.resolve('old');
    await early;
    expect(await cache.get('k')).toBe('set');
  });

  it.each([
    ['d', 2],
    ['other', 1],
  ])(
    'judges a load citing %s when it lands, for callers who came after d was removed',
    async (cited, loads) => {
      const { cache } = world();
      const { load, call, calls } = heldLoader();
      const search = cache.retriever('faq', load, { documents: (ids) => ids });
      const early = search('q');
      const first = await call(1);
      await cache.documents.removed('d');
      const late = [search('q'), search('q'), search('q')];
      await missed(cache, 4);
      first.resolve([cited]);
      if (loads === 2) (await call(2)).resolve(['other']);
      expect(await early).toEqual([cited]);
      expect(await Promise.all(late)).toEqual([['other'], ['other'], ['other']]);
      expect(calls).toHaveLength(loads);
    },
  );

  it('discards a refresh that a change overtook', async () => {
    const { cache, clock } = world({ ...STALE, ttl: '1s' });
    const { load, call } = heldLoader();
    await cache.getOrLoad('k', () => ['a'], { documents: (ids) => ids });
    clock.advance('1s');
    expect(await cache.getOrLoad('k', load, { documents: (ids) => ids })).toEqual(['a']);
    const refresh = await call(1);
    await cache.documents.removed('d');
    refresh.resolve(['d']);
    await cache.flush();
    expect(await cache.get('k')).toBeUndefined();
    expect(await cache.getOrLoad('k', () => ['b'])).toEqual(['a']);
  });

  it('gives the error rather than a removed document, even if removed during the failing load', async () => {
    const { cache, clock } = world({ staleIfError: '1h', ttl: '1s', documents: ['d'] });
    const { load, call } = heldLoader();
    await cache.getOrLoad('k', () => 'secret');
    clock.advance('1s');
    const read = cache.getOrLoad('k', load);
    const failing = await call(1);
    await cache.documents.removed('d');
    failing.reject(new Error('origin down'));
    await expect(read).rejects.toThrow('origin down');
  });

  it('holds a change made right after a restart, through another restart', async () => {
    const { cache, open } = world();
    await Promise.all(['a', 'b'].map((query) => wordSearch(cache)(query)));
    await cache.close();
    const second = open();
    await second.documents.removed('a');
    await second.close();
    const search = wordSearch(open());
    expect([await fateOf(search, 'a'), await fateOf(search, 'b')]).toEqual(['dropped', 'kept']);
  });

  it('reaches a running instance, of another model too, with no timer', async () => {
    const { cache, open } = world();
    const other = open({ model: 'next' });
    await Promise.all([other.set('k', 1), wordSearch(other)('a')]);
    await Promise.all([cache.delete('k'), cache.documents.updated('a')]);
    await soon(async () => {
      expect([await other.get('k'), await fateOf(wordSearch(other), 'a')]).toEqual([undefined, 'dropped']);
    });
  });

  it('under maxChangeLag 0, sees a change on the very next read', async () => {
    const { cache, open } = world();
    const strict = open({ maxChangeLag: 0 });
    const load = vi.fn(() => load.mock.calls.length);
    for (let round = 1; round <= 5; round++) {
      expect([await strict.getOrLoad('k', load), await strict.getOrLoad('k', load)]).toEqual([round, round]);
      await cache.delete('k');
    }
  });

  it('meets each change again when its indexLag ends', async () => {
    const { cache, clock } = world({ ...STALE, indexLag: '5s', strategy: 'active' });
    const search = wordSearch(cache);
    await cache.documents.updated('a');
    clock.advance('3s');
    await cache.documents.updated('a');
    await Promise.all([search('a'), search('b')]);
    clock.advance(1999);
    expect(await fateOf(search, 'a')).toBe('kept');
    clock.advance(1);
    expect([await fateOf(search, 'a'), await fateOf(search, 'b')]).toEqual(['dropped', 'kept']);

    await cache.documents.added('new');
    await search('c');
    clock.advance('5s');
    expect(await fateOf(search, 'c')).toBe('outdated');
    await search('a');
    clock.advance('1m');
    expect(await fateOf(search, 'a')).toBe('kept');
  });

  it('has erased dropped results from every tier when flush resolves, and no others', async () => {
    const { open } = world();
    let tiers: { name: string; usage(): Promise<{ entries?: number }> }[] = [];
    const cache = open({
      tiers: (builtIn) => {
        tiers = builtIn.filter((tier) => tier.name !== 'sqlJs');
        return tiers;
      },
    });
    const held = async () => {
      await cache.flush();
      const below = await Promise.all(tiers.map(async (tier) => (await tier.usage()).entries));
      return new Set([cache.stats().tiers.memory.entries, ...below]);
    };
    const search = wordSearch(cache);
    await Promise.all([
      search('a b'),
      search('b'),
      search('c'),
      search('c', {}, { scope: 't' }),
      cache.set('k', 1),
    ]);
    expect(await held()).toEqual(new Set([5]));
    await cache.documents.removed('b');
    await search('b');
    expect(await held()).toEqual(new Set([4]));
    await Promise.all([cache.delete('k'), cache.clear({ scope: 't' })]);
    expect(await held()).toEqual(new Set([2]));
    await cache.clear();
    expect(await held()).toEqual(new Set([0]));
  });

  it('takes 50,000 ids in one call', async () => {
    const { cache, open } = world();
    await Promise.all(['49999', '50000'].map((query) => wordSearch(cache)(query)));
    await cache.flush();
    await cache.documents.removed(new Set(Array(50_000).keys()));
    const search = wordSearch(open());
    expect([await fateOf(search, '49999'), await fateOf(search, '50000')]).toEqual(['dropped', 'kept']);
  });
}
