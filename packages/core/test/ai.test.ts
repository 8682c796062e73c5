import { createCache } from '@ragtier/core';
import { embeddingMiddleware } from '@ragtier/core/ai';
import { embed, embedMany, generateText, tool, wrapEmbeddingModel } from 'ai';
import { MockEmbeddingModelV3, MockLanguageModelV3 } from 'ai/test';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';

function newCache() {
  const cache = createCache({ name: 'ai', indexLag: 0 });
  onTestFinished(() => cache.close());
  return cache;
}

const reply = ({ values }) => ({
  embeddings: values.map((text) => [text.length, 0.5]),
  usage: { tokens: values.length * 10 },
  warnings: [],
});

function setUp(settings = {}, cache = newCache()) {
  const inner = new MockEmbeddingModelV3({
    maxEmbeddingsPerCall: 100,
    doEmbed: async (call) => reply(call),
    ...settings,
  });
  const model = wrapEmbeddingModel({ model: inner, middleware: embeddingMiddleware(cache) });
  return { cache, model, calls: inner.doEmbedCalls };
}

test('only misses reach the model, and only they count as usage', async () => {
  const { model, calls } = setUp();
  await embed({ model, value: 'bb' });
  const partial = await embedMany({ model, values: ['a', 'bb', 'ccc', 'a'] });
  expect(partial.embeddings).toStrictEqual([1, 2, 3, 1].map((length) => [length, 0.5]));
  expect(partial.usage).toEqual({ tokens: 20 });
  expect((await embed({ model, value: 'ccc' })).usage).toEqual({ tokens: 0 });
  expect(calls.map((call) => call.values)).toEqual([['bb'], ['a', 'ccc']]);
});

test('callers at once pay for a text once, each with its own headers', async () => {
  const { model, calls } = setUp();
  const results = await Promise.all(
    ['ann', 'bob'].map((key) => embedMany({ model, values: ['both', key], headers: { key } })),
  );
  expect(results.map(({ usage }) => usage.tokens)).toEqual([20, 10]);
  expect(calls.map(({ headers, values }) => [headers.key, values])).toEqual([
    ['ann', ['both', 'ann']],
    ['bob', ['bob']],
  ]);
});

test('unknown usage stays unknown, and warnings and metadata come through', async () => {
  vi.stubGlobal('AI_SDK_LOG_WARNINGS', false);
  const more = { warnings: [{ type: 'other', message: 'slow' }], providerMetadata: { acme: { id: 1 } } };
  const { model } = setUp({ doEmbed: async (call) => ({ ...reply(call), usage: undefined, ...more }) });
  expect(await embed({ model, value: 'a' })).toMatchObject({ usage: { tokens: Number.NaN }, ...more });
});

test('provider, model, provider options, dimensions and scope each make another key', async () => {
  const { cache, model, calls } = setUp();
  const variants = [
    {},
    { dimensions: 2 },
    { providerOptions: { acme: { task: 'query' } } },
    { providerOptions: { acme: { task: 'document' } } },
    { providerOptions: { ragtier: { scope: 'ann' } } },
  ];
  for (const variant of [...variants, ...variants]) await model.doEmbed({ values: ['a'], ...variant });
  expect(calls).toHaveLength(variants.length);
  expect(calls.at(-1).providerOptions).toEqual({});
  for (const settings of [{ provider: 'other' }, { modelId: 'other' }]) {
    const other = setUp(settings, cache);
    await embed({ model: other.model, value: 'a' });
    expect(other.calls).toHaveLength(1);
  }
});

test('a call with an option for each value goes to the model whole', async () => {
  const { model, calls } = setUp();
  const providerOptions = { acme: { content: ['cat.png', 'dog.png'] } };
  await embedMany({ model, values: ['a', 'b'], providerOptions });
  await embedMany({ model, values: ['c', 'a'], providerOptions });
  expect(calls[1].values).toEqual(['c', 'a']);
});

test('an abort reaches the model, and an error reaches the caller untouched', async () => {
  const { model, calls } = setUp({ doEmbed: () => new Promise(() => {}) });
  const caller = new AbortController();
  const call = embed({ model, value: 'a', abortSignal: caller.signal });
  await vi.waitFor(() => expect(calls).toHaveLength(1));
  caller.abort();
  await expect(call).rejects.toMatchObject({ name: 'AbortError' });
  expect(calls[0].abortSignal.aborted).toBe(true);
  const error = new Error('quota');
  await expect(
    embed({ model: setUp({ doEmbed: () => Promise.reject(error) }).model, value: 'a' }),
  ).rejects.toBe(error);
  expect(() => embeddingMiddleware(newCache(), { tll: 1 })).toThrow(/tll/);
});

test('the recipe for a retrieval tool caches for each tenant, and follows changes', async () => {
  const cache = newCache();
  const retrieve = vi.fn((query, { topK }, { scope }) => [
    { docId: 'a', text: `${scope}: ${topK} on ${query}` },
  ]);
  const search = cache.retriever('docs', retrieve, { documents: (hits) => hits.map((hit) => hit.docId) });
  const searchDocs = (tenant) =>
    tool({
      description: 'Searches the documentation',
      inputSchema: z.object({ query: z.string(), topK: z.number().int().min(1).max(20).default(5) }),
      execute: ({ query, topK }, { abortSignal }) =>
        search(query, { topK }, { scope: tenant, signal: abortSignal }),
    });
  const model = new MockLanguageModelV3({
    doGenerate: {
      content: [{ type: 'tool-call', toolCallId: '1', toolName: 'searchDocs', input: '{"query":"refunds"}' }],
      finishReason: { unified: 'tool-calls' },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    },
  });
  const ask = async (tenant) =>
    (await generateText({ model, prompt: 'Refunds?', tools: { searchDocs: searchDocs(tenant) } }))
      .toolResults[0].output[0].text;

  for (const tenant of ['ann', 'bob', 'ann']) expect(await ask(tenant)).toBe(`${tenant}: 5 on refunds`);
  expect(retrieve).toHaveBeenCalledTimes(2);
  await cache.documents.updated('a');
  await ask('ann');
  expect(retrieve).toHaveBeenCalledTimes(3);
});
