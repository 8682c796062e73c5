import assert from 'node:assert/strict';
import { ArgumentError, type Cache, createCache, limits } from '@ragtier/node';
import { show, temporaryFile, timed } from './measure.ts';

const text = (length: number) => 'x'.repeat(length);
const ids = (length: number) => Array.from({ length }, (_, n) => `doc-${n}`);
const nested = (depth: number) => Array.from({ length: depth }).reduce((inner) => [inner], 1);
const vector = (length: number) => new Float32Array(length).fill(1);
const one = () => 1;

function* endless() {
  for (let n = 0; ; n++) yield n;
}

/** Small in memory, and 2^60 leaves when written out. */
const doubling = () => Array.from({ length: 60 }).reduce((half) => [half, half], 'leaf');

type Attempt = (cache: Cache, size: number) => unknown;

/** Each is accepted at the limit, less `slack` for what the cache adds, and refused past it. */
const ARGUMENTS: [what: string, limit: number, attempt: Attempt, slack?: number][] = [
  ['name', limits.nameLength, (_, n) => createCache({ name: text(n) }).close()],
  ['scope part', limits.nameLength, (cache, n) => cache.getOrLoad('k', one, { scope: text(n) })],
  ['document id', limits.nameLength, (cache, n) => cache.documents.updated(text(n))],
  ['key', limits.keyLength, (cache, n) => cache.getOrLoad(text(n), one)],
  ['query', limits.keyLength, (cache, n) => cache.retriever('r', one)(text(n))],
  ['text to embed', limits.keyLength, (cache, n) => cache.embedder('e', () => [vector(4)])([text(n)])],
  ['params', limits.keyLength, (cache, n) => cache.retriever('r', one)('q', text(n)), 20],
  ['params nesting', limits.nesting, (cache, n) => cache.retriever('r', one)('q', nested(n))],
  ['scope depth', limits.scopeDepth, (cache, n) => cache.getOrLoad('k', one, { scope: ids(n) })],
  [
    'documents option',
    limits.documentsPerEntry,
    (cache, n) => cache.getOrLoad('k', one, { documents: ids(n) }),
  ],
  ['ids in a change', limits.idsPerChange, (cache, n) => cache.documents.removed(ids(n))],
  ['vector', limits.vectorDimensions, (cache, n) => cache.documents.added('d', { vectors: [vector(n)] })],
];

type Make = (size: number) => unknown;

/** Each is stored at the limit. Past it, `set` refuses it and a loader's caller gets it uncached. */
const VALUES: [what: string, limit: number, make: Make, slack?: number, documents?: Make][] = [
  ['value size', limits.valueBytes, text, 1000],
  ['value nesting', limits.nesting, nested],
  ['documents of a value', limits.documentsPerEntry, (n) => n, 0, (n) => ids(n as number)],
];

const BOUNDLESS: [what: string, attempt: (cache: Cache) => Promise<unknown>][] = [
  ['endless ids', (cache) => cache.documents.removed(endless())],
  ['endless citations', (cache) => cache.set('k', 1, { documents: endless })],
  ['a value of 2^60 leaves', (cache) => cache.set('k', doubling())],
  ['params of 2^60 leaves', (cache) => cache.retriever('r', one)('q', doubling())],
  ['a sparse list of 4 billion', (cache) => cache.set('k', new Array(2 ** 32 - 1))],
  ['nesting a million deep', (cache) => cache.set('k', nested(1_000_000))],
];

const namesTheLimit = (error: Error) => /limit|more than|at most/.test(error.message);

/** Tries each limit at its edge and past it, on memory and on a file. Throws if one is not as documented. */
export async function tryLimits(): Promise<void> {
  async function trial(what: string, run: (cache: Cache, reopen: () => Cache) => Promise<unknown>) {
    const options = { name: 'limits', indexLag: 0, sqlite: { path: temporaryFile() } };
    const caches: Cache[] = [];
    const open = () => caches[caches.push(createCache(options)) - 1] as Cache;
    const { took, stall } = await timed(async () => {
      await run(open(), open);
      for (const cache of caches) await cache.close();
    });
    show(`${what} (longest stall ${Math.round(stall)} ms)`, took, 'ms');
  }
  process.setMaxListeners(0);

  for (const [what, limit, attempt, slack = 0] of ARGUMENTS) {
    await trial(what, async (cache) => {
      await attempt(cache, limit - slack);
      const isRefusal = (error: Error) => error instanceof ArgumentError && namesTheLimit(error);
      await assert.rejects(async () => attempt(cache, limit + 1), isRefusal, what);
    });
  }
  for (const [what, limit, make, slack = 0, documents] of VALUES) {
    await trial(what, async (cache, reopen) => {
      const options = documents ? { documents } : {};
      const reports: string[] = [];
      cache.on('error', ({ source }) => reports.push(source));
      const [largest, tooLarge] = [make(limit - slack), make(limit + 1)];
      await cache.getOrLoad('at', () => largest, options);
      assert.equal(await cache.getOrLoad('past', () => tooLarge, options), tooLarge, what);
      await assert.rejects(cache.set('past', tooLarge, options), namesTheLimit, what);
      await cache.flush();
      const later = reopen();
      assert.deepEqual([await later.get('at'), await later.get('past')], [largest, undefined], what);
      assert.deepEqual(reports, ['value'], what);
    });
  }
  for (const [what, attempt] of BOUNDLESS)
    await trial(what, (cache) => assert.rejects(attempt(cache), namesTheLimit, what));
}
