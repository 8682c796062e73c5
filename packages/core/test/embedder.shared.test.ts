import { createCache, memoryChangeLog, memoryTier, TimeoutError } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

const vectorOf = (text: string) => [text.length, text.charCodeAt(0) || 0];
const expected = (texts: string[]) => texts.map((text) => new Float32Array(vectorOf(text)));

function setUp(cacheOptions = {}, options = {}) {
  const clock = manualClock();
  const cache = createCache({ name: 'kb', clock, ...cacheOptions });
  onTestFinished(() => cache.close());
  const model = vi.fn(async (texts, _context) => texts.map(vectorOf));
  const sent = () => model.mock.calls.map(([texts]) => texts);
  /** From now on, each batch waits until its entry in the list is called. */
  function hold() {
    const releases = [];
    model.mockImplementation((texts) => new Promise((end) => releases.push(() => end(texts.map(vectorOf)))));
    return releases;
  }
  return { cache, clock, model, sent, hold, embed: cache.embedder('model', model, options) };
}

describe('an embedder', () => {
  test('whose model calls a retriever that embeds does not wait for itself', async () => {
    const { cache, model, embed } = setUp({ origin: { concurrency: 1 } });
    const embedding = (name) => cache.retriever(name, (query, _, { signal }) => embed([query], { signal }));
    const [bystander, inner] = [embedding('bystander'), embedding('inner')];
    model.mockImplementationOnce(async (texts, { signal }) => {
      // The two texts share a batch, the bystander's first.
      await Promise.all([bystander('b'), inner('c', {}, { signal })]);
      return texts.map(vectorOf);
    });
    expect(await embed(['a'])).toEqual(expected(['a']));
  });

  test('sends only distinct misses, exactly as written, and keeps the order', async () => {
    const { embed, sent } = setUp();
    await embed(['b']);
    const texts = ['a', 'b', 'A', 'a', ' a', ''];
    const vectors = await embed(texts);
    expect(vectors).toEqual(expected(texts));
    expect(await embed([])).toEqual([]);
    expect(sent()).toEqual([['b'], ['a', 'A', ' a', '']]);

    vectors[0].fill(0);
    expect([vectors[3], ...(await embed(['a']))]).toEqual(expected(['a', 'a']));
  });

  test('fills each batch to batchSize, however far apart the misses are', async () => {
    const { embed, sent, model } = setUp({}, { batchSize: 4 });
    const texts = Array.from({ length: 1000 }, (_, i) => `t${i}`);
    await embed(texts.filter((_, i) => i % 100 !== 0));
    model.mockClear();
    expect(await embed(texts)).toEqual(expected(texts));
    expect(sent().map((batch) => batch.length)).toEqual([4, 4, 2]);
  });

  test('batches the calls of one tick, and shares texts in flight', async () => {
    const { embed, sent, hold } = setUp();
    const releases = hold();
    const calls = [embed(['a']), embed(['b'])];
    await vi.waitFor(() => expect(releases).toHaveLength(1));
    calls.push(embed(['b', 'c']));
    await vi.waitFor(() => expect(releases).toHaveLength(2));
    for (const release of releases) release();
    expect((await Promise.all(calls)).flat()).toEqual(expected(['a', 'b', 'b', 'c']));
    expect(sent()).toEqual([['a', 'b'], ['c']]);
  });

  test('keeps scopes apart, in batches too', async () => {
    const { embed, model } = setUp();
    await Promise.all([embed(['a'], { scope: 'x' }), embed(['a'], { scope: ['y', 'z'] }), embed(['a'])]);
    expect(model.mock.calls.map(([, { scope }]) => scope)).toEqual(['x', ['y', 'z'], undefined]);
  });

  test('is keyed by model', async () => {
    const shared = { tiers: [memoryTier({ name: 'shared' })], changeLog: memoryChangeLog() };
    const [first, same, other] = ['m1', 'm1', 'm2'].map((model) => setUp({ ...shared, model }));
    await first.embed(['a']);
    await first.cache.flush();
    await Promise.all([same.embed(['a']), other.embed(['a'])]);
    expect([same.sent(), other.sent()]).toEqual([[], [['a']]]);
  });

  test('is untouched by document changes, whatever the defaults of the cache', async () => {
    const defaults = { documents: ['doc'], isEmpty: () => true, strategy: 'versioned' };
    const { cache, clock, embed, model } = setUp(defaults);
    await embed(['a']);
    for (const change of Object.values(cache.documents)) await change('doc');
    await clock.advance(20 * 86_400_000);
    await embed(['a']);
    expect(model).toHaveBeenCalledTimes(1);
    await cache.clear();
    await embed(['a']);
    expect(model).toHaveBeenCalledTimes(2);
  });

  test('obeys a ttl that the user set', async () => {
    const { clock, embed, model } = setUp({ ttl: '1h' });
    model.mockImplementationOnce(async (texts, { setTtl }) => {
      setTtl(0);
      return texts.map(vectorOf);
    });
    for (let i = 0; i < 3; i++) await embed(['a', 'b']);
    expect(model).toHaveBeenCalledTimes(2);
    await clock.advance(3_600_000);
    await embed(['a']);
    expect(model).toHaveBeenCalledTimes(3);
  });

  test.each([
    [[[1]], /must be 2, one for each text, not 1/],
    [[[1], [2], [3]], /not 3/],
    [{ data: [] }, /a list of vectors/],
    [[[], []], /a list of numbers/],
    [[[1], [1, 2]], /like the first/],
    [[[1], [Number.NaN]], /finite/],
    [[[1], [1e200]], /finite/],
    [
      [
        [1, 2],
        [1, null],
      ],
      /finite/,
    ],
  ])('refuses the reply %j and caches none of it', async (reply, message) => {
    const { embed, model, sent } = setUp();
    model.mockResolvedValueOnce(reply);
    await expect(embed(['a', 'b'])).rejects.toThrow(message);
    await embed(['a', 'b']);
    expect(sent()[1]).toEqual(['a', 'b']);
  });

  test('refuses bad arguments, and vectors of two models', async () => {
    const { cache, embed, model } = setUp();
    await expect(embed('a')).rejects.toThrow(/a list of strings/);
    await expect(embed(['a', 1])).rejects.toThrow(/Each text/);
    expect(() => cache.embedder('e', model, { batchSize: 0 })).toThrow(/batchSize/);
    await embed(['a']);
    model.mockResolvedValueOnce([[1, 2, 3]]);
    await expect(embed(['a', 'b'])).rejects.toThrow(/of 2 and of 3 dimensions/);
  });

  test('applies the limits to each batch', async () => {
    const origin = { concurrency: 1, queue: 0, timeout: 1000 };
    const { clock, embed, hold } = setUp({ origin }, { batchSize: 2 });
    const releases = hold();
    const outcome = embed([...'abcdefgh']).catch((error) => error);
    for (let i = 0; i < 3; i++) {
      await vi.waitFor(() => expect(releases).toHaveLength(i + 1));
      await clock.advance(900);
      releases[i]();
    }
    await vi.waitFor(() => expect(releases).toHaveLength(4));
    await clock.advance(1000);
    expect(await outcome).toBeInstanceOf(TimeoutError);
    expect(await embed([...'abcdef'])).toHaveLength(6);
  });

  test('aborts a batch only when nobody waits for any of it', async () => {
    const { embed, model, hold } = setUp();
    const releases = hold();
    const [first, second] = [new AbortController(), new AbortController()];
    const calls = [embed(['a', 'b'], { signal: first.signal }), embed(['b'], { signal: second.signal })];
    await vi.waitFor(() => expect(releases).toHaveLength(1));
    const { signal } = model.mock.calls[0][1];
    first.abort(new Error('first left'));
    await expect(calls[0]).rejects.toThrow('first left');
    expect(signal.aborted).toBe(false);
    second.abort(new Error('second left'));
    await expect(calls[1]).rejects.toThrow('second left');
    expect(signal.aborted).toBe(true);
  });

  test('does not queue a nested call behind its parent', async () => {
    const { embed, model } = setUp({ origin: { concurrency: 1 } });
    model.mockImplementationOnce((_texts, { signal }) => embed(['part'], { signal }));
    expect(await embed(['whole'])).toEqual(expected(['part']));
  });
});
