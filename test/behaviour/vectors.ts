import { vectorRetriever } from '@ragtier/core';
import { expect, test, vi } from 'vitest';
import { idsOf, vectorSpace } from '../support/vectors.ts';
import { soon, sourceOf, type World } from './world.ts';

const at = (angle: number) => [Math.cos(angle), Math.sin(angle)];

/** A query is an angle, and anything within 0.3 of it could enter its result. */
const angleSearch = (cache, options = {}) =>
  cache.retriever(
    'angles',
    (query, _params, { near }) => {
      near(at(Number(query)), Math.cos(0.3));
      return [`at ${query}`];
    },
    { documents: (ids) => ids, ...options },
  );

/** Those of the queries 0, 1 and 2 that have no fresh result. */
async function missing(cache) {
  const found = await Promise.all(['0', '1', '2'].map((query) => angleSearch(cache).peek(query)));
  return [0, 1, 2].filter((query) => !found[query]);
}

async function fill(cache) {
  await angleSearch(cache).warm(['0', '1', '2']);
  await cache.flush();
}

export function vectorTests(world: World) {
  test.each(['added', 'updated'])(
    '%s outdates only what it reaches, in every tier and instance',
    async (kind) => {
      const { cache, open, only, stores } = world();
      const other = open();
      await fill(cache);
      expect(await sourceOf(angleSearch(other), '1')).not.toBe('origin');
      await cache.documents[kind]('new', { vectors: [at(-2), new Float32Array(at(1.2)).map((x) => 7 * x)] });
      expect(await missing(cache)).toEqual([1]);
      await soon(async () => expect(await missing(other)).toEqual([1]));
      await Promise.all([cache.close(), other.close()]);
      for (const store of stores) expect(await missing(only(store))).toEqual([1]);
    },
  );

  test('an update drops the results that cite it, however far its vectors are', async () => {
    const { cache } = world();
    await fill(cache);
    await cache.documents.updated('at 2', { vectors: [at(-2)] });
    expect(await missing(cache)).toEqual([2]);
  });

  test.each([
    ['no vectors', undefined],
    ['an empty list', []],
    ['another dimension', [[-1, -1, 0]]],
    ['no direction', [[0, 0]]],
    ['a NaN', [[Number.NaN, -1]]],
    ['too many numbers', Array(50_001).fill(at(-2))],
  ])('a change with %s outdates everything', async (_, vectors) => {
    const { cache, open } = world();
    await fill(cache);
    await cache.documents.added('new', { vectors });
    expect(await missing(cache)).toEqual([0, 1, 2]);
    expect(await missing(open())).toEqual([0, 1, 2]);
  });

  test("another model's vectors prove nothing", async () => {
    const { open } = world();
    const [old, next] = [open({ model: 'old' }), open({ model: 'next' })];
    await Promise.all([fill(old), fill(next)]);
    await next.documents.added('new', { vectors: [at(0)] });
    expect(await missing(next)).toEqual([0]);
    await soon(async () => expect(await missing(old)).toEqual([0, 1, 2]));
  });

  test('a vector within rounding of the cutoff reaches the result', async () => {
    const { cache } = world();
    await fill(cache);
    await cache.documents.added('new', { vectors: [at(-0.3001), at(2.301)] });
    expect(await missing(cache)).toEqual([0]);
  });

  test('a result with too many changes to check is outdated', async () => {
    const { cache } = world();
    const wide = (first) => Float32Array.from({ length: 1000 }, (_, i) => (i === 0 ? first : 0));
    const search = cache.retriever(
      'wide',
      (_query, _params, { near }) => Array.from({ length: 10 }, () => near(wide(1), 0.5)),
      {
        documents: [],
      },
    );
    await Promise.all([search('checked often'), search('checked once')]);
    for (let i = 0; i < 21; i++) {
      await cache.documents.added(i, { vectors: Array(10).fill(wide(-1)) });
      expect(await sourceOf(search, 'checked often')).toBe('memory');
    }
    expect(await sourceOf(search, 'checked once')).toBe('origin');
  });

  test('only a result that the change reaches meets it again after indexLag', async () => {
    const { cache, clock } = world({ indexLag: '5s' });
    await cache.documents.added('new', { vectors: [at(1)] });
    await fill(cache);
    expect(await missing(cache)).toEqual([]);
    clock.advance('5s');
    await soon(async () => expect(await missing(cache)).toEqual([1]));
  });

  test('a plain key that calls near is reached too', async () => {
    const { cache } = world();
    await cache.getOrLoad('key', ({ near }) => near(at(0), 0.9) ?? 'value');
    await cache.documents.added('far', { vectors: [at(2)] });
    expect(await cache.get('key')).toBe('value');
    await cache.documents.added('near', { vectors: [at(0)] });
    expect(await cache.get('key')).toBeUndefined();
  });

  test('any vector reaches a result that is not full', async () => {
    const { cache } = world();
    const { embed, search, question, corpus } = vectorSpace({ documents: 0 });
    const find = vectorRetriever(cache, 'docs', { embed, search, topK: 2 });
    const text = question(at(0));
    const lengths = [(await find(text)).length];
    for (const angle of [0, Math.PI]) {
      corpus.set(`at ${angle}`, at(angle));
      await cache.documents.added(`at ${angle}`, { vectors: [at(angle)] });
      lengths.push((await find(text)).length);
    }
    expect(lengths).toEqual([0, 1, 2]);
  });

  test('a vector retriever equals a brute-force search while the corpus changes', async () => {
    const { cache } = world();
    const space = vectorSpace();
    const find = vectorRetriever(cache, 'docs', { embed: space.embed, search: space.search, topK: 5 });
    const questions = Array.from({ length: 20 }, () => space.question());
    for (let round = 0; round < 30; round++) {
      const answers = await Promise.all(questions.map((text) => find(text)));
      expect(answers.map(idsOf)).toEqual(questions.map((text) => space.truth(text)));
      const kind = ['added', 'updated', 'removed'][round % 3];
      const id = kind === 'added' ? `new ${round}` : `d${round}`;
      if (kind === 'removed') space.corpus.delete(id);
      else space.corpus.set(id, space.point());
      await cache.documents[kind](id, kind === 'removed' ? {} : { vectors: [space.corpus.get(id)] });
    }
    expect(cache.stats().loads).toBeLessThan(100);
  });

  test('embeddings outlive a restart and every document change', async () => {
    const { cache, only, stores } = world();
    const model = vi.fn((texts) => texts.map((text) => at(Number(text))));
    const texts = Array.from({ length: 300 }, (_, i) => String(i));
    const vectors = await cache.embedder('model', model, { batchSize: 100 })(texts);
    await cache.documents.updated('doc');
    await cache.close();
    for (const store of stores) expect(await only(store).embedder('model', model)(texts)).toEqual(vectors);
    expect(model).toHaveBeenCalledTimes(3);
  });
}
