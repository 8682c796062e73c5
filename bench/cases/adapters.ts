// Hits in memory through each adapter. The framework's own work is part of the time.
import assert from 'node:assert/strict';
import type { Cache } from '@ragtier/node';
import { citedBy } from '../harness/workload.ts';
import { embedding, retrieverOn } from './api.ts';
import { asHit, timeCalls } from './calls.ts';
import { params } from './trials.ts';

function inArrays(size: number) {
  const { texts, embedMany } = embedding(size);
  const values = texts(0);
  const embed = async (wanted: string[]) => embedMany(wanted).map((vector) => Array.from(vector));
  return { values, embed };
}

const langChainEmbeddings = (size: number) => async (cache: Cache) => {
  const { CachedEmbeddings } = await import('@ragtier/core/langchain');
  const { values, embed } = inArrays(size);
  const model = { embedDocuments: embed, embedQuery: async (text: string) => (await embed([text])).flat() };
  const cached = new CachedEmbeddings(model, { cache, model: 'model' });
  return asHit(cache, () => cached.embedDocuments(values), await embed(values));
};

const aiSdkEmbeddings = (size: number) => async (cache: Cache) => {
  const { embedMany, wrapEmbeddingModel } = await import('ai');
  const { embeddingMiddleware } = await import('@ragtier/core/ai');
  const { values, embed } = inArrays(size);
  const model = wrapEmbeddingModel({
    middleware: embeddingMiddleware(cache),
    model: {
      specificationVersion: 'v3',
      provider: 'bench',
      modelId: 'model',
      maxEmbeddingsPerCall: 2048,
      supportsParallelCalls: true,
      doEmbed: async (call) => ({ embeddings: await embed(call.values), warnings: [] }),
    },
  });
  return asHit(cache, async () => (await embedMany({ model, values })).embeddings, await embed(values));
};

export const adapters = timeCalls('adapters', {
  async 'LangChain retriever hit'(cache) {
    const { Document } = await import('@langchain/core/documents');
    const { CachedRetriever } = await import('@ragtier/core/langchain');
    const { query, expected } = retrieverOn(cache);
    const found = expected.map(({ text, ...metadata }) => new Document({ pageContent: text, metadata }));
    const retriever = new CachedRetriever(
      { invoke: async () => found },
      { cache, name: 'chain', documents: citedBy(expected) },
    );
    return asHit(cache, () => retriever.invoke(query), found);
  },
  'LangChain embeddings, one cached text': langChainEmbeddings(1),
  'LangChain embeddings, 1,000 cached texts': langChainEmbeddings(1000),
  'AI SDK `embedMany`, one cached text': aiSdkEmbeddings(1),
  'AI SDK `embedMany`, 1,000 cached texts': aiSdkEmbeddings(1000),
  async '`retriever` hit, with OpenTelemetry recording'(cache) {
    const { AggregationTemporality, InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } =
      await import('@opentelemetry/sdk-metrics');
    const { instrument } = await import('@ragtier/core/otel');
    const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
    const meterProvider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
    instrument(cache, { meterProvider });
    const { search, query, expected } = retrieverOn(cache);
    const call = await asHit(cache, () => search(query, params), expected);
    await meterProvider.forceFlush();
    assert(exporter.getMetrics().length > 0, 'Nothing was recorded.');
    return call;
  },
});

/** Apart from the others, which could take its globals for a browser's. */
export const react = timeCalls('react', {
  async 'React, from mounting `useRetrieval` until a hit is shown, in a simulated DOM'(cache) {
    const { Window } = await import('happy-dom');
    const window = new Window();
    Object.assign(globalThis, { window, document: window.document });
    process.env.NODE_ENV = 'production';
    const { createElement, useEffect } = await import('react');
    const { createRoot } = await import('react-dom/client');
    const { useRetrieval } = await import('@ragtier/core/react');
    const { search, query, expected } = retrieverOn(cache);
    function Answer({ shown }: { shown(value: unknown): void }) {
      const { data: value } = useRetrieval(search, query, params);
      useEffect(() => void (value && shown(value)));
      return value?.[0]?.text;
    }
    async function mount() {
      const root = createRoot(document.createElement('div'));
      const value = await new Promise((shown) => root.render(createElement(Answer, { shown })));
      root.unmount();
      return value;
    }
    return asHit(cache, mount, expected);
  },
});
