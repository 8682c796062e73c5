import { createCache, vectorRetriever } from '@ragtier/core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { idsOf, vectorSpace } from '../../../test/support/vectors.ts';

function setUp(options = {}) {
  const cache = createCache({ name: 'kb', indexLag: 0 });
  onTestFinished(() => cache.close());
  const space = vectorSpace();
  const [model, origin] = [vi.fn(space.embed), vi.fn(space.search)];
  const embed = cache.embedder('model', model);
  const search = vectorRetriever(cache, 'docs', { embed, search: origin, ...options });
  return { cache, space, model, origin, search, text: space.question() };
}

test('passes on params and scope, and gives hits without their vectors', async () => {
  const { search, space, model, origin, text } = setUp();
  const hits = await search(text, { topK: 3, language: 'en' }, { scope: 'acme' });
  expect(idsOf(hits)).toEqual(space.truth(text, 3));
  expect(Object.keys(hits[0])).toEqual(['documentId', 'cosine']);
  expect(model.mock.calls[0][1].scope).toBe('acme');
  expect(origin.mock.calls[0]).toMatchObject([
    new Float32Array(space.vectorOf(text)),
    { topK: 3, language: 'en' },
    { scope: 'acme', withVectors: false },
  ]);
  expect(await search(text)).toHaveLength(10);
  expect(search.similarStats()).toBeUndefined();
});

test('warms, peeks and deletes, and a repeat neither embeds nor searches', async () => {
  const { cache, search, space, origin, text } = setUp({ topK: 5, similar: true });
  expect(await search.warm([text])).toMatchObject({ loaded: 1 });
  expect((await search.peek(text)).documents).toEqual(space.truth(text));
  expect((await search.lookup(text)).source).toBe('memory');
  expect(cache.stats().retrievers.model).toMatchObject({ hits: 0, misses: 1 });
  await search.delete(text);
  await search(text);
  expect(origin).toHaveBeenCalledTimes(2);
});

test.each([
  ['distances', (hit) => ({ ...hit, cosine: 1 - hit.cosine }), /the nearest come first/],
  ['keyword scores', (hit) => ({ ...hit, cosine: 12 }), /from -1 to 1/],
  ['no document', (hit) => ({ cosine: hit.cosine }), /documentId must be given/],
])('refuses hits with %s', async (_, change, message) => {
  const { search, space, origin, text } = setUp();
  origin.mockImplementation((vector, { topK }) => space.nearest(vector, topK).map(change));
  await expect(search(text)).rejects.toThrow(message);
});

test('refuses bad arguments', async () => {
  const { cache, search, text, space } = setUp();
  expect(() => vectorRetriever(cache, 'docs', { search: space.search })).toThrow(/embed must be a function/);
  expect(() => vectorRetriever({}, 'docs', {})).toThrow(/made by createCache/);
  await expect(search(text, { topK: 0 })).rejects.toThrow(/params.topK/);
});
