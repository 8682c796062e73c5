// The rest of the API, on the default stack. A time includes the call's share of the background work it causes.
import assert from 'node:assert/strict';
import type { Cache } from '@ragtier/node';
import type { Params } from '../contenders/contender.ts';
import type { Case } from '../harness/case.ts';
import { readCorpus } from '../harness/corpus.ts';
import { newFile } from '../harness/resources.ts';
import { range } from '../harness/timing.ts';
import { citedBy, documentId, flat, searchResults, vectorOf } from '../harness/workload.ts';
import { asHit, type Call, newCache, timeCalls } from './calls.ts';
import { english, fill, params } from './trials.ts';

const count = (n: number) => n.toLocaleString('en');

export function retrieverOn(cache: Cache, name = 'faq') {
  const { keyOf, answer } = english();
  const search = cache.retriever(name, (query, _: object) => answer(query), { documents: citedBy });
  const query = flat(keyOf(0));
  return { search, keyOf, query, expected: answer(query) };
}

export async function store(cache: Cache, entries: number, options?: { scope: string }): Promise<void> {
  const { search, keyOf } = retrieverOn(cache);
  await fill({ cache, read: (query) => search(query, params, options) }, range(entries).map(keyOf));
}

function searchHit(
  cache: Cache,
  given: Params | object,
  options?: { scope?: string[]; signal?: AbortSignal },
  tail = '',
) {
  const { search, query, expected } = retrieverOn(cache);
  const asked = flat(query + tail);
  return asHit(cache, () => search(asked, given, options), expected);
}

function explained(cache: Cache, method: 'lookup' | 'peek'): Promise<Call> {
  const { search, query } = retrieverOn(cache);
  return search(query, params).then(async () => {
    assert.equal((await search[method](query, params))?.source, 'memory');
    return () => search[method](query, params);
  });
}

const reads = timeCalls('reads', {
  '`retriever` hit': (cache) => searchHit(cache, params),
  '`retriever` hit, with a scope of two parts': (cache) =>
    searchHit(cache, params, { scope: ['acme', 'user-7'] }),
  '`retriever` hit, with a signal': (cache) =>
    searchHit(cache, params, { signal: new AbortController().signal }),
  '`retriever` hit, a query of 4,000 characters': (cache) =>
    searchHit(cache, params, undefined, readCorpus().text.slice(0, 4000)),
  '`retriever` hit, 1,000 ids in its params': (cache) =>
    searchHit(cache, { ...params, only: range(1000).map(documentId) }),
  '`retriever` miss and fill, each in a new scope'(cache) {
    const { search, query } = retrieverOn(cache);
    return (n) => search(query, params, { scope: ['acme', `user-${n}`] });
  },
  async '`vectorRetriever` hit'(cache) {
    const { vectorRetriever } = await import('@ragtier/node');
    const { query, expected } = retrieverOn(cache);
    const hits = expected.map(({ docId, score, text }) => ({ documentId: docId, cosine: score, text }));
    const search = vectorRetriever(cache, 'vectors', { embed: embedding(1).embedMany, search: () => hits });
    return asHit(cache, () => search(query), hits);
  },
  '`lookup` hit': (cache) => explained(cache, 'lookup'),
  '`peek` hit': (cache) => explained(cache, 'peek'),
  '`getOrLoad` hit, with `ttl` and `documents` on the call'(cache) {
    const value = english().answer('0');
    const documents = citedBy(value);
    return asHit(cache, () => cache.getOrLoad('key', () => value, { ttl: '10m', documents }), value);
  },
  '`getOrLoad` hit, 1 MB'(cache) {
    const value = searchResults(readCorpus(), 100_000).answer('0');
    return asHit(cache, () => cache.getOrLoad('key', () => value), value);
  },
});

const knownIds = (size: number) => (cache: Cache) => {
  const ids = range(size).map((n) => `doc-${n}`);
  return (n: number) => cache.byId(`documents-${n}`, String, { ids: () => ids }).ready();
};

const byId = timeCalls('by-id', {
  '`byId` hit'(cache) {
    const [chunk] = english().answer('0');
    const get = cache.byId('chunks', () => chunk);
    return asHit(cache, () => get('doc-0'), chunk);
  },
  async '`byId`, an unknown id'(cache) {
    const get = cache.byId('chunks', String, { ids: () => range(2000).map(documentId) });
    await get.ready();
    assert.equal(await get('unknown'), undefined);
    return (n) => get(`unknown-${n}`);
  },
  '`byId`, ready with 1,000 ids': knownIds(1000),
  '`byId`, ready with 200,000 ids': knownIds(200_000),
});

/** Stands for a model that takes no time. */
export function embedding(size: number) {
  const { text } = readCorpus();
  const vector = vectorOf(0);
  const texts = (batch: number) =>
    flat(range(size).map((n) => `${batch} ${n} ${text.slice(n * 100, n * 100 + 500)}`));
  return { texts, embedMany: (wanted: readonly string[]) => wanted.map(() => vector) };
}

const embedder = timeCalls(
  'embedder',
  Object.fromEntries(
    [1, 1000].flatMap((size) =>
      ['cached', 'new'].map((state) => [
        `\`embedder\`, ${count(size)} ${state} ${size === 1 ? 'text' : 'texts'}, 1,536 floats each`,
        (cache: Cache) => {
          const { texts, embedMany } = embedding(size);
          const embed = cache.embedder('model', embedMany);
          const same = texts(0);
          return state === 'new'
            ? (n: number) => embed(texts(n))
            : asHit(cache, () => embed(same), embedMany(same));
        },
      ]),
    ),
  ),
);

const warming = (size: number, state: 'loaded' | 'cached') => async (cache: Cache) => {
  const { search, keyOf } = retrieverOn(cache);
  const warm = (batch: number) => search.warm(range(size, batch * size).map(keyOf), { params });
  await warm(0);
  return async (n: number) => assert.equal((await warm(state === 'cached' ? 0 : n + 1))[state], size);
};

const warm = timeCalls('warm', {
  '`warm`, 10 new queries': warming(10, 'loaded'),
  '`warm`, 1,000 new queries': warming(1000, 'loaded'),
  '`warm`, 1,000 cached queries': warming(1000, 'cached'),
});

/** The change, among 1,000 stored results that it leaves in place. */
const changing = (change: (cache: Cache, n: number) => unknown) => async (cache: Cache) => {
  await store(cache, 1000, { scope: 'acme' });
  return (n: number) => change(cache, n);
};
const otherIds = (size: number, batch: number) => range(size, batch * size).map((n) => `other-${n}`);
const vectors = range(10).map((n) => vectorOf(n));

const writes = timeCalls('writes', {
  '`set`'(cache) {
    const { answer } = english();
    return (n) => cache.set(`${n}`, answer(`${n}`), { documents: citedBy });
  },
  '`delete`': changing((cache, n) => cache.delete(`${n}`)),
  '`documents.added`, one id': changing((cache, n) => cache.documents.added(otherIds(1, n))),
  '`documents.updated`, one id': changing((cache, n) => cache.documents.updated(otherIds(1, n))),
  '`documents.updated`, one id with ten vectors': changing((cache, n) =>
    cache.documents.updated(otherIds(1, n), { vectors }),
  ),
  '`documents.removed`, one id': changing((cache, n) => cache.documents.removed(otherIds(1, n))),
  '`documents.removed`, 1,000 ids': changing((cache, n) => cache.documents.removed(otherIds(1000, n))),
  '`expireAll`': changing((cache) => cache.expireAll()),
  '`clear` of one scope': changing((cache, n) => cache.clear({ scope: `tenant-${n}` })),
});

const statsOf = (retrievers: number) => async (cache: Cache) => {
  for (const n of range(retrievers)) await cache.retriever(`retriever-${n}`, String)('query');
  assert.equal(Object.keys(cache.stats().retrievers).length, retrievers);
  return cache.stats;
};

const stats = timeCalls('stats', {
  '`stats`, one retriever': statsOf(1),
  '`stats`, 200 retrievers': statsOf(200),
});

/** A closed SQLite file with this many results, and a plain key. */
export async function storedFile(entries: number): Promise<string> {
  const path = newFile();
  const cache = await newCache({ sqlite: { path } });
  await store(cache, entries);
  await cache.set('key', 'value');
  await cache.close();
  return path;
}

const reopening = (entries: number) => async () => {
  const path = await storedFile(entries);
  return async () => {
    const cache = await newCache({ sqlite: { path } });
    assert.equal(await cache.get('key'), 'value');
    await cache.close();
  };
};

const opening = timeCalls('open-close', {
  async '`createCache` and `close`, unused'() {
    const { createCache } = await import('@ragtier/node');
    return () => createCache({ name: 'unused' }).close();
  },
  'Open a new file, fill one key and close': () => async () => {
    const cache = await newCache();
    await cache.getOrLoad('key', () => 'value');
    await cache.close();
  },
  'Open a file of 10 entries, hit and close': reopening(10),
  'Open a file of 20,000 entries, hit and close': reopening(20_000),
});

export const api: Case[] = [reads, byId, embedder, warm, writes, stats, opening];
