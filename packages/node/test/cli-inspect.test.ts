import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createCache, vectorRetriever } from '../src/index.ts';
import { ragtier, scratch } from './support/cli.ts';

function setUp() {
  const path = join(scratch(), 'kb.sqlite');
  const cache = createCache({ name: 'kb', sqlite: { path } });
  onTestFinished(() => cache.close());
  async function inspect(...argv: string[]) {
    await cache.flush();
    return ragtier(['inspect', ...argv, '--sqlite', path, '--json']);
  }
  const valueAt = async (...argv: string[]) => (await inspect(...argv)).json().copies[0]?.value;
  return { cache, inspect, valueAt };
}

test.each([
  [{}, []],
  [{ similar: { shadow: true } }, []],
  [{ version: 2, topK: 3, similar: true }, ['--version', '2', '--top-k', '3', '--min-overlap', '0.95']],
])('finds the result of a vectorRetriever with %j', async (options, flags) => {
  const { cache, valueAt } = setUp();
  const search = vectorRetriever(cache, 'faq', {
    embed: () => [[1, 0]],
    search: () => [{ documentId: 'd', cosine: 1, vector: [1, 0] }],
    ...options,
  });
  const hits = await search('Hello', { topK: 5 });
  expect(await valueAt('hello', '--vector-retriever', 'faq', '--params', '{"topK":5}', ...flags)).toEqual(
    hits,
  );
});

test('--by-id finds a result under its version', async () => {
  const { cache, inspect, valueAt } = setUp();
  await cache.byId('chunks', (id) => `text ${id}`, { version: 2 })('Doc-7');
  expect(await valueAt('Doc-7', '--by-id', 'chunks', '--version', '2')).toBe('text Doc-7');
  expect((await inspect('Doc-7', '--by-id', 'chunks')).code).toBe(3);
});

test("--verbatim finds a query under a retriever's own normalize", async () => {
  const { cache, inspect, valueAt } = setUp();
  await cache.retriever('faq', () => ['a'], { normalize: (query) => query })('SKU  A');
  expect(await valueAt('SKU  A', '--retriever', 'faq', '--verbatim')).toEqual(['a']);
  expect((await inspect('SKU  A', '--retriever', 'faq')).code).toBe(3);
});

test('shows an ArrayBuffer and undefined by their types', async () => {
  const { cache, valueAt } = setUp();
  const missing = { $type: 'undefined' };
  await cache.set('k', { bytes: Uint8Array.of(1, 2).buffer, field: undefined, list: [undefined] });
  await cache.getOrLoad('none', () => undefined);
  expect(await valueAt('k')).toEqual({
    bytes: { $type: 'ArrayBuffer', value: [1, 2] },
    field: missing,
    list: [missing],
  });
  expect(await valueAt('none')).toEqual(missing);
});

test.each([
  [['--retriever', 'a', '--top-k', '3'], /--top-k needs --vector-retriever/],
  [['--by-id', 'a', '--verbatim'], /--verbatim needs --retriever/],
  [['--retriever', 'a', '--vector-retriever', 'a'], /not both/],
])('refuses %j', async (flags, message) => {
  expect(await setUp().inspect('q', ...flags)).toMatchObject({
    code: 2,
    err: expect.stringMatching(message),
  });
});
