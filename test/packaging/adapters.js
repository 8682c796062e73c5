// Each adapter on a cache from the main entry, which fails if they do not share one copy of core.
import assert from 'node:assert/strict';
import { FakeRetriever } from '@langchain/core/utils/testing';
import { embed, wrapEmbeddingModel } from 'ai';
import { ArgumentError, createCache } from 'ragtier';
import { embeddingMiddleware } from 'ragtier/ai';
import { CachedRetriever } from 'ragtier/langchain';
import { instrument } from 'ragtier/otel';
import { useRetrieval } from 'ragtier/react';
import { manualClock } from 'ragtier/testing';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';

const cache = createCache({ name: 'kb', sqlite: false, clock: manualClock() });
instrument(cache);

const retriever = new CachedRetriever(new FakeRetriever(), { cache, name: 'faq' });
assert.deepEqual(await retriever.invoke('q'), await retriever.invoke('q'));
assert.throws(() => new CachedRetriever({}, { cache, name: 'faq' }), ArgumentError);

const doEmbed = async () => ({ embeddings: [[1, 2]], usage: { tokens: 3 }, warnings: [] });
const model = wrapEmbeddingModel({
  model: { specificationVersion: 'v3', provider: 'acme', modelId: 'small', doEmbed },
  middleware: embeddingMiddleware(cache),
});
for (const tokens of [3, 0]) assert.deepEqual((await embed({ model, value: 'q' })).usage, { tokens });

const search = cache.retriever('page', () => assert.fail('A server render must not load.'));
const Page = () => String(useRetrieval(search, 'q').isLoading);
assert.equal(renderToString(createElement(Page)), 'true');
console.log(`${cache.stats().hits} hits`);
