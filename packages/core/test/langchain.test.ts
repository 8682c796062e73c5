import { Document } from '@langchain/core/documents';
import { StringOutputParser } from '@langchain/core/output_parsers';
import { PromptTemplate } from '@langchain/core/prompts';
import { BaseRetriever } from '@langchain/core/retrievers';
import { RunnableLambda, RunnableSequence } from '@langchain/core/runnables';
import { FakeLLM, FakeRetriever, FakeVectorStore } from '@langchain/core/utils/testing';
import { createCache } from '@ragtier/core';
import { CachedEmbeddings, CachedRetriever } from '@ragtier/core/langchain';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

function newCache() {
  const cache = createCache({ name: 'langchain', indexLag: 0 });
  onTestFinished(() => cache.close());
  return cache;
}

/** A retriever that answers with what its call was configured with. */
function echo(options = {}) {
  const cache = newCache();
  const load = vi.fn(async (query, { configurable = {} }) => [
    new Document({
      id: 'c1',
      pageContent: `${query} ${configurable.scope ?? configurable.tenant}`,
      metadata: { file: 'a' },
    }),
  ]);
  return {
    cache,
    load,
    retriever: new CachedRetriever(RunnableLambda.from(load), { cache, name: 'faq', ...options }),
  };
}

const fakeEmbeddings = () => ({
  embedQuery: vi.fn(async (text) => [text.length, 1]),
  embedDocuments: vi.fn(async (texts) => texts.map((text) => [text.length, 2])),
});

describe('CachedRetriever', () => {
  test('gives real Documents on a miss and on a hit, until their source changes', async () => {
    const { cache, load, retriever } = echo({ documents: (found) => found.map((one) => one.metadata.file) });
    const first = await retriever.invoke('q');
    expect(retriever).toBeInstanceOf(BaseRetriever);
    expect(first).toStrictEqual(await load.mock.results[0].value);
    await cache.documents.removed('b');
    expect(await retriever.invoke('q')).toStrictEqual(first);
    expect(load).toHaveBeenCalledTimes(1);
    await cache.documents.removed('a');
    await retriever.invoke('q');
    expect(load).toHaveBeenCalledTimes(2);
  });

  test('works inside a chain, in batches and streams, with a scope for each call', async () => {
    const { cache, load, retriever } = echo({ requireScope: true });
    const chain = RunnableSequence.from([
      { context: retriever.pipe((found) => found[0].pageContent) },
      PromptTemplate.fromTemplate('From: {context}'),
      new FakeLLM({}),
      new StringOutputParser(),
    ]);
    const as = (scope) => ({ configurable: { scope } });
    expect(await chain.batch(['q', 'q', 'q'], [as('ann'), as('bob'), as('ann')])).toEqual([
      'From: q ann',
      'From: q bob',
      'From: q ann',
    ]);
    await cache.clear({ scope: 'ann' });
    expect((await (await chain.stream('q', as('bob'))).next()).value).toBe('From: q bob');
    expect(load).toHaveBeenCalledTimes(2);
    await chain.invoke('q', as('ann'));
    expect(load).toHaveBeenCalledTimes(3);
    await expect(chain.invoke('q')).rejects.toThrow(/scope/);
  });

  test('an unset scope is refused rather than shared', async () => {
    await expect(echo().retriever.invoke('q', { configurable: { scope: undefined } })).rejects.toThrow(
      /scope/,
    );
    const { retriever } = echo({ scope: (config) => config.configurable?.tenant });
    await expect(retriever.invoke('q')).rejects.toThrow(/scope/);
    expect(await retriever.invoke('q', { configurable: { tenant: 'ann' } })).toHaveLength(1);
  });

  test('keys on configurable, but for bookkeeping or what params leaves out', async () => {
    const calls = [
      { tenant: 'ann' },
      { tenant: 'bob' },
      { tenant: 'bob', __pregel_send() {}, checkpoint_id: 'x' },
      { tenant: 'bob', __user: 'cy' },
      { tenant: 'bob', thread_id: 1 },
    ];
    for (const [options, loads] of [
      [{}, 4],
      [{ params: (config) => config.configurable.tenant }, 2],
    ]) {
      const { load, retriever } = echo(options);
      for (const configurable of calls) {
        const [found] = await retriever.invoke('q', { configurable });
        expect(found.pageContent).toBe(`q ${configurable.tenant}`);
      }
      expect(load).toHaveBeenCalledTimes(loads);
    }
  });

  test("keys on a vector store retriever's settings, and refuses a filter that it cannot tell apart", async () => {
    const cache = newCache();
    const store = new FakeVectorStore(fakeEmbeddings());
    await store.addDocuments(['a', 'bb'].map((pageContent) => new Document({ pageContent })));
    const ask = (settings, options) =>
      new CachedRetriever(store.asRetriever(settings), { cache, name: 'faq', ...options }).invoke('q');
    expect([(await ask({ k: 1 })).length, (await ask({ k: 2 })).length]).toEqual([1, 2]);
    const only = (text) => ({ filter: (one) => one.pageContent === text });
    for (const options of [{}, { params: () => 'en' }, { filterKey: undefined }])
      await expect(ask(only('a'), options)).rejects.toThrow(/filter is a function.*filterKey option/);
    for (const text of ['a', 'bb'])
      expect(await ask(only(text), { filterKey: text })).toMatchObject([{ pageContent: text }]);
  });

  test.each([
    (user) => ({ metadata: { user } }),
    (user) => ({ metadata: { langgraph_auth_user_id: user } }),
    (user) => ({ tags: [user] }),
  ])('keys on metadata and tags: %s', async (as) => {
    const { load, retriever } = echo();
    for (const user of ['ann', 'bob', 'ann']) await retriever.invoke('q', as(user));
    expect(load.mock.calls.map(([, config]) => config)).toMatchObject([as('ann'), as('bob')]);
  });

  test("a run's own metadata costs no hits, and reaches callbacks but not the retriever", async () => {
    const { load, retriever } = echo();
    const handleChainStart = vi.fn();
    const callbacks = [{ awaitHandlers: true, handleChainStart }];
    for (const n of [1, 2]) {
      const metadata = { user: 'ann', run_id: `r${n}`, langgraph_step: n, langgraph_checkpoint_ns: `a:${n}` };
      await retriever.invoke('q', { metadata, callbacks, timeout: 10_000 + n });
    }
    expect(load.mock.calls.map(([, config]) => config.metadata)).toEqual([{ user: 'ann' }]);
    expect(handleChainStart.mock.calls[0]).toContainEqual(expect.objectContaining({ run_id: 'r1' }));
  });

  test('an abort rejects its caller, and reaches the retriever once the last has left', async () => {
    const { load, retriever } = echo();
    load.mockImplementation(() => new Promise(() => {}));
    const callers = [new AbortController(), new AbortController()];
    const calls = callers.map(({ signal }) => retriever.invoke('q', { signal }));
    await vi.waitFor(() => expect(load).toHaveBeenCalledTimes(1));
    for (const [i, caller] of callers.entries()) {
      expect(load.mock.calls[0][1].signal.aborted).toBe(false);
      caller.abort(new Error('left'));
      await expect(calls[i]).rejects.toThrow('left');
    }
    expect(load.mock.calls[0][1].signal.aborted).toBe(true);
    await expect(retriever.invoke('q', { timeout: 5 })).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  test('callbacks see each call, and the wrapped retriever as its child on a miss', async () => {
    const retriever = new CachedRetriever(new FakeRetriever(), { cache: newCache(), name: 'faq' });
    const runs = [];
    const ends = [];
    const handler = {
      awaitHandlers: true,
      handleRetrieverStart: ({ id }, _query, run, parent) => runs.push({ name: id.at(-1), run, parent }),
      handleRetrieverEnd: (found) => ends.push(found[0] instanceof Document),
    };
    const runId = crypto.randomUUID();
    await retriever.invoke('q', { callbacks: [handler], runId });
    await retriever.invoke('q', { callbacks: [handler] });
    await vi.waitFor(() => expect(ends).toEqual([true, true, true]));
    expect(runs).toMatchObject([
      { name: 'CachedRetriever', run: runId },
      { name: 'FakeRetriever', run: expect.not.stringMatching(runId), parent: runId },
      { name: 'CachedRetriever' },
    ]);
  });

  test('a wrong option throws at once', () => {
    expect(() => echo({ tll: 5 })).toThrow(/tll/);
    expect(() => echo({ scope: undefined })).toThrow(/scope/);
    expect(() => echo({ filterKey: '' })).toThrow(/filterKey/);
    expect(() => echo({ cache: undefined })).toThrow(/cache/);
  });
});

describe('CachedEmbeddings', () => {
  test('sends only misses, and keeps queries, documents and models apart', async () => {
    const cache = newCache();
    const inner = fakeEmbeddings();
    const embeddings = new CachedEmbeddings(inner, { cache, model: 'small' });
    await embeddings.embedDocuments(['a']);
    expect(await embeddings.embedDocuments(['bb', 'a'])).toStrictEqual([
      [2, 2],
      [1, 2],
    ]);
    expect(await Promise.all(['a', 'ccc'].map((text) => embeddings.embedQuery(text)))).toStrictEqual([
      [1, 1],
      [3, 1],
    ]);
    await embeddings.embedQuery('a');
    await new CachedEmbeddings(inner, { cache, model: 'large' }).embedQuery('a');
    expect(inner.embedDocuments.mock.calls).toEqual([[['a']], [['bb']]]);
    expect(inner.embedQuery.mock.calls).toEqual([['a'], ['ccc'], ['a']]);
  });

  test('under requireScope, takes a scope or an exemption as an option', async () => {
    const cache = createCache({ name: 'langchain', requireScope: true });
    onTestFinished(() => cache.close());
    const inner = fakeEmbeddings();
    const embed = (options) => new CachedEmbeddings(inner, { cache, model: 'm', ...options }).embedQuery('a');
    await expect(embed({})).rejects.toThrow(/scope/);
    for (const options of [{ scope: 'ann' }, { scope: 'bob' }, { scope: 'ann' }, { requireScope: false }])
      expect(await embed(options)).toEqual([1, 1]);
    expect(inner.embedQuery).toHaveBeenCalledTimes(3);
  });

  test('serves a vector store, and needs a model', async () => {
    const cache = newCache();
    const store = new FakeVectorStore(new CachedEmbeddings(fakeEmbeddings(), { cache, model: 'small' }));
    await store.addDocuments(['a', 'bbbbbbbb'].map((pageContent) => new Document({ pageContent })));
    expect(await store.similaritySearch('cccc', 1)).toMatchObject([{ pageContent: 'bbbbbbbb' }]);
    expect(() => new CachedEmbeddings(fakeEmbeddings(), { cache })).toThrow(/model/);
  });
});
