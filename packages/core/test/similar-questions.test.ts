import { createCache, memoryChangeLog, memoryTier, vectorRetriever } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { cosineOf, idsOf, vectorSpace } from '../../../test/support/vectors.ts';

function setUp({ similar = {}, space = vectorSpace(), ...options } = {}) {
  const clock = manualClock();
  const random = vi.spyOn(clock, 'random');
  const cache = createCache({ name: 'kb', clock, indexLag: 0, jitter: 0, ...options });
  onTestFinished(() => cache.close());
  const [embed, origin] = [vi.fn(space.embed), vi.fn(space.search)];
  const make = (own = { candidates: 20, ...similar }) =>
    vectorRetriever(cache, 'docs', { embed, search: origin, topK: 5, similar: own });
  const search = make();

  /** Asks new questions, and gives the overlap of each similar answer with the truth. */
  async function ask(count, next = () => space.question()) {
    const overlaps = [];
    for (let i = 0; i < count; i++) {
      const text = next();
      const { value, similar } = await search.lookup(text);
      const truth = space.truth(text);
      if (similar) overlaps.push(idsOf(value).filter((id) => truth.includes(id)).length / 5);
      else expect(idsOf(value)).toEqual(truth);
    }
    return overlaps;
  }
  return { cache, clock, random, space, embed, origin, make, search, ask };
}

/** A retriever that has its evidence and the candidates of one question alone, and draws no more checks. */
async function trained(options = {}) {
  const world = setUp(options);
  const { cache, random, space, search, ask } = world;
  await ask(300);
  await cache.clear();
  random.mockReturnValue(0.99);
  const first = space.question();
  await search(first);
  const near = () => space.question(space.around(space.vectorOf(first), 0.08));
  async function similarAnswer() {
    const text = near();
    const lookup = await search.lookup(text);
    expect(lookup.similar).toBe(true);
    return { text, ...lookup };
  }
  return { ...world, first, near, similarAnswer };
}

const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;

describe('learning', () => {
  test('serves nothing before it has evidence, then keeps to minOverlap and goes on checking', async () => {
    const { ask, search, cache, origin } = setUp();
    expect(await ask(60)).toEqual([]);
    expect(search.similarStats()).toMatchObject({ state: 'learning', served: 0 });
    const overlaps = await ask(940);
    const served = overlaps.length;
    expect(served).toBeGreaterThan(400);
    expect(mean(overlaps)).toBeGreaterThanOrEqual(0.95);
    expect(search.similarStats()).toMatchObject({ state: 'ready', questions: 1000, served });
    expect(search.similarStats().eligible).toBeGreaterThan(served * 1.04);
    expect(origin).toHaveBeenCalledTimes(1000 - served);
    expect(cache.stats()).toMatchObject({ similarHits: served, loads: 1000 - served, sharedLoads: 0 });
  });

  test('serves more when asked for less', async () => {
    const run = (minOverlap) => setUp({ similar: { minOverlap, candidates: 10 } }).ask(300);
    const [strict, loose] = [await run(0.95), await run(0.7)];
    expect(loose.length).toBeGreaterThan(strict.length + 50);
    expect(mean(loose)).toBeGreaterThanOrEqual(0.7);
  });

  test('never serves where neighbours say nothing about each other', async () => {
    const space = vectorSpace({ dimensions: 64, topics: 5000 });
    expect(await setUp({ space }).ask(400)).toEqual([]);
  });

  test('backs off when quality drops', async () => {
    const { ask, space, search } = setUp();
    await ask(500);
    // The index is rebuilt and nobody tells the cache.
    for (const [id, vector] of [...space.corpus]) {
      space.corpus.delete(id);
      space.corpus.set(`new ${id}`, vector);
    }
    expect((await ask(300)).filter((overlap) => overlap < 0.5).length).toBeLessThan(80);
    expect(search.similarStats().backOffs).toBeGreaterThan(0);
  });

  test('stops while the model cannot tell texts apart', async () => {
    const { ask, space, search, first, near } = await trained();
    expect(await ask(40, () => space.question(space.vectorOf(first)))).toEqual([]);
    expect(search.similarStats().state).toBe('indistinct');
    expect(await ask(5, near)).toEqual([]);
    expect((await ask(200)).length).toBeGreaterThan(0);
  });

  test('only measures in shadow mode', async () => {
    const { ask, search, origin } = setUp({ similar: { shadow: true } });
    expect(await ask(400)).toEqual([]);
    expect(origin).toHaveBeenCalledTimes(400);
    const { eligible, overlap, served } = search.similarStats();
    expect([eligible > 150, overlap >= 0.95, served]).toEqual([true, true, 0]);
  });
});

describe('a similar answer', () => {
  test('is ranked by its own vector, and marked, also when it is repeated', async () => {
    const { search, space, embed, cache, similarAnswer } = await trained();
    const { text, value, source } = await similarAnswer();
    expect(source).toBe('similar');
    expect(value).toEqual(
      space.truth(text).map((documentId) => ({
        documentId,
        cosine: expect.closeTo(cosineOf(space.vectorOf(text), space.corpus.get(documentId)), 5),
      })),
    );
    embed.mockClear();
    const { similarHits } = cache.stats();
    expect(await search.lookup(text)).toMatchObject({ value, source: 'memory', similar: true });
    expect(await search.peek(text)).toMatchObject({ value, similar: true });
    expect(cache.stats().similarHits).toBe(similarHits + 1);
    expect(embed).not.toHaveBeenCalled();
  });

  test('stays within its scope and params, also for calls made at once', async () => {
    const { search, near, origin, similarAnswer } = await trained();
    await similarAnswer();
    origin.mockClear();
    const text = near();
    const calls = Array.from({ length: 5 }, (_, i) => [
      search.lookup(text, {}, { scope: `tenant ${i}` }),
      search.lookup(text, { language: i }),
      search.lookup(text, { topK: 6 + i }),
    ]);
    expect((await Promise.all(calls.flat())).filter((lookup) => lookup.similar)).toEqual([]);
    expect(origin).toHaveBeenCalledTimes(15);
  });

  test('keeps its mark in lower tiers, and reaches no retriever that did not opt in', async () => {
    const shared = { tiers: [memoryTier({ name: 'shared' })], changeLog: memoryChangeLog() };
    const { cache, space, similarAnswer } = await trained(shared);
    const { text } = await similarAnswer();
    await cache.flush();
    const other = setUp({ ...shared, space });
    expect(await other.search.lookup(text)).toMatchObject({ source: 'shared', similar: true });
    for (const stricter of [false, { shadow: true }, { minOverlap: 0.99 }])
      expect(await other.make(stricter).peek(text)).toBeUndefined();
  });

  test('expires with the candidates that it came from', async () => {
    const { search, clock, near, first, similarAnswer } = await trained();
    const { expiresAt, loadedAt } = await search.peek(first);
    clock.advance('59m');
    expect(await similarAnswer()).toMatchObject({ loadedAt, expiresAt });
    clock.advance('1m');
    expect((await search.lookup(near())).source).toBe('origin');
  });

  test('is replaced by the origin after delete', async () => {
    const { search, similarAnswer } = await trained();
    const { text } = await similarAnswer();
    await search.delete(text);
    expect((await search.lookup(text)).source).toBe('origin');
  });

  test('is never made by warm, or from a degraded reply', async () => {
    const { search, near, origin, space, cache } = await trained();
    origin.mockClear();
    await search.warm(Array.from({ length: 5 }, near));
    expect(origin).toHaveBeenCalledTimes(5);
    await cache.clear();
    origin.mockImplementation((vector, params, { setTtl }) => {
      setTtl(0);
      return space.search(vector, params);
    });
    for (let i = 0; i < 5; i++) expect((await search.lookup(near())).source).toBe('origin');
  });
});

describe('changes', () => {
  test.each([0, 5000])('leave no answer old, with an indexLag of %i', async (indexLag) => {
    const { cache, clock, space, search, ask } = setUp({ indexLag });
    await ask(300);
    let similarAnswers = 0;
    for (let round = 0; round < 120; round++) {
      // The new document is the question itself, so every right answer begins with it.
      const text = space.question();
      const vector = space.vectorOf(text);
      if (round % 2) await search(text);
      const [gone] = space.truth(text);
      await cache.documents.added(`new ${round}`, round % 40 ? { vectors: [vector] } : {});
      await cache.documents.removed(gone);
      if (indexLag) await search(space.question(space.around(vector, 0.1)));
      space.corpus.set(`new ${round}`, vector);
      space.corpus.delete(gone);
      clock.advance(indexLag);
      if (round % 3 === 0) await search(space.question(space.around(vector, 0.1)));

      const value = await search(text);
      expect(value[0].documentId).toBe(`new ${round}`);
      expect(idsOf(value)).not.toContain(gone);
      similarAnswers += (await ask(1)).length;
    }
    expect(similarAnswers).toBeGreaterThan(10);
  });

  test.each([0, 5000])(
    'reach an answer whose candidates they do not, with an indexLag of %i',
    async (indexLag) => {
      const { cache, clock, space, search } = await trained({ indexLag });
      const at = (angle) => [Math.cos(angle), Math.sin(angle), ...Array(14).fill(0)];
      space.corpus.clear();
      // All 20 candidates lie within 0.2 of the first question; the new document lies just beyond, at 0.22.
      for (let i = 0; i <= 20; i++) space.corpus.set(`d${i}`, at(0.01 * i));
      const [before, after] = [0.204, 0.211].map((angle) => space.question(at(angle)));
      await cache.clear();
      if (!indexLag) {
        await search(space.question(at(0)));
        space.corpus.set('new', at(0.22));
      }
      await cache.documents.added('new', { vectors: [at(0.22)] });
      if (indexLag) await search(space.question(at(0)));
      expect((await search.lookup(space.question(at(0.1)))).similar).toBe(true);
      expect((await search.lookup(before)).similar).toBe(indexLag ? true : undefined);
      space.corpus.set('new', at(0.22));
      clock.advance(indexLag);
      for (const text of [after, before]) expect(idsOf(await search(text))).toEqual(space.truth(text));
      expect(space.truth(after)).toContain('new');
    },
  );

  test('that are far away leave similar answers alone; expireAll does not', async () => {
    const { cache, space, search, first, near, origin } = await trained();
    await cache.documents.added('far', { vectors: [space.vectorOf(first).map((x) => -x)] });
    origin.mockClear();
    await Promise.all(Array.from({ length: 10 }, () => search(near())));
    expect(origin).not.toHaveBeenCalled();
    await cache.expireAll();
    expect((await search.lookup(near())).source).toBe('origin');
  });

  test('erase the candidates that they drop, even one that no answer showed', async () => {
    const { cache, space, search, first } = await trained();
    await cache.flush();
    expect(search.similarStats().entries).toBe(1);
    await cache.documents.removed(space.truth(first, 20).at(-1));
    await cache.flush();
    expect(search.similarStats()).toMatchObject({ entries: 0, bytes: 0 });
    expect((await search.lookup(first)).source).toBe('memory');

    await Promise.all(['a', 'b'].map((scope) => search(first, {}, { scope })));
    await cache.clear({ scope: 'a' });
    await cache.flush();
    expect(search.similarStats().entries).toBe(1);
    await cache.close();
    expect(search.similarStats()).toMatchObject({ entries: 0, bytes: 0 });
  });

  test('during a load keep its candidates out', async () => {
    const { cache, space, search, origin } = setUp();
    origin.mockImplementationOnce(async (vector, params) => {
      const hits = await space.search(vector, params);
      await cache.documents.removed(hits.at(-1).documentId);
      return hits;
    });
    await search(space.question());
    expect(search.similarStats().entries).toBe(0);
  });
});

test('candidates stay within maxBytes, and equal retrievers share them', async () => {
  const { ask, search, make } = setUp({ similar: { maxBytes: '200kB' } });
  await ask(200);
  const { bytes, entries } = search.similarStats();
  expect(bytes).toBeLessThanOrEqual(200 * 1024);
  expect(entries).toBeGreaterThan(10);
  expect(make().similarStats()).toEqual(search.similarStats());
});

test('bad options and hits are refused', async () => {
  const { make, search, space, origin } = setUp();
  expect(() => make({ minOverlap: 1 })).toThrow(/similar.minOverlap must be above 0 and below 1/);
  expect(() => make({ threshold: 0.9 })).toThrow(/Unknown option similar.threshold/);
  const giving = (change) =>
    origin.mockImplementation(async (vector, { topK }) => space.nearest(vector, topK).map(change));
  giving((hit) => ({ ...hit, vector: undefined }));
  await expect(search(space.question())).rejects.toThrow(/With similar, each hit's vector/);
  giving((hit) => ({ ...hit, cosine: (1 + hit.cosine) / 2 }));
  await expect(search(space.question())).rejects.toThrow(/that of its vector/);
});
