import { context, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { createCache } from '@ragtier/core';
import { instrument } from '@ragtier/core/otel';
import { manualClock } from '@ragtier/core/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function setUp(options = {}) {
  const clock = manualClock();
  const cache = createCache({ name: 'kb', clock, indexLag: 0 });
  onTestFinished(() => cache.close());
  const reader = new Reader();
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const stop = instrument(cache, {
    meterProvider: new MeterProvider({ readers: [reader] }),
    tracerProvider,
    ...options,
  });
  const search = cache.retriever('faq', async (query) => {
    clock.advance(250);
    if (query.includes('fails')) throw new RangeError(`No index for "${query}"`);
    return [1];
  });
  async function points() {
    const { scopeMetrics } = (await reader.collect()).resourceMetrics;
    return Object.fromEntries(
      scopeMetrics[0].metrics.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]),
    );
  }
  const spans = () => exporter.getFinishedSpans();
  return { cache, search, stop, points, spans, tracer: tracerProvider.getTracer('app') };
}

test('counts hits, misses, loads and changes, and observes the tiers', async () => {
  const { cache, search, points } = setUp();
  for (let i = 0; i < 3; i++) await search('q');
  await cache.documents.added('a');
  const faq = { 'ragtier.cache': 'kb', 'ragtier.retriever': 'faq' };
  expect(await points()).toMatchObject({
    'ragtier.hits': [{ value: 2, attributes: { ...faq, 'ragtier.tier': 'memory', 'ragtier.stale': false } }],
    'ragtier.misses': [{ value: 1, attributes: { ...faq, 'ragtier.reason': 'absent' } }],
    'ragtier.origin.time_saved': [{ value: 0.5 }],
    'ragtier.load.duration': [{ value: { count: 1, sum: 0.25 }, attributes: faq }],
    'ragtier.changes': [{ value: 1, attributes: { 'ragtier.kind': 'added' } }],
    'ragtier.memory.entries': [{ value: 1 }],
    'ragtier.memory.size': [{ value: cache.stats().tiers.memory.bytes }],
    'ragtier.tier.available': [{ value: 1 }],
    'ragtier.changes.unlogged': [{ value: 0 }],
  });
});

test("a load's span is a child of its caller's, and one in the background has no parent", async () => {
  const { search, spans, tracer } = setUp();
  const ask = (query) =>
    tracer.startActiveSpan('request', (span) => search(query).then(() => span.spanContext().spanId));
  const parents = await Promise.all([ask('one'), ask('two')]);
  await tracer.startActiveSpan('request', () => search.warm(['three']));
  expect(spans().map((span) => span.parentSpanContext?.spanId)).toEqual([...parents, undefined]);
  expect(spans()[2]).toMatchObject({ name: 'ragtier.load faq', duration: [0, 250_000_000] });
});

test.each([undefined, true])('with recordText %s, text appears only if asked for', async (recordText) => {
  const { cache, search, spans, points } = setUp({ recordText });
  cache.on('error', () => {});
  await expect(search('secret fails')).rejects.toThrow();
  await cache.getOrLoad('secret key', () => ({ secret() {} }));
  const [{ status, attributes }] = spans();
  expect([status.code, attributes['error.type']]).toEqual([SpanStatusCode.ERROR, 'RangeError']);
  expect([status.message, attributes['ragtier.query']]).toEqual(
    recordText ? ['No index for "secret fails"', 'secret fails'] : [undefined, undefined],
  );
  const exported = spans().map((span) => [span.name, span.attributes, span.status, span.events]);
  expect(JSON.stringify(exported).includes('secret')).toBe(recordText === true);
  expect(JSON.stringify(await points())).not.toContain('secret');
});

test('counts repeated trouble, and does not silence its warning', async () => {
  const { cache, points } = setUp();
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  for (let i = 0; i < 3; i++) await cache.getOrLoad('key', () => () => {});
  expect((await points())['ragtier.errors']).toMatchObject([
    { value: 3, attributes: { 'ragtier.source': 'value' } },
  ]);
  expect(warn).toHaveBeenCalledTimes(1);
});

test('stops when told, is harmless with no SDK, and refuses an unknown option', async () => {
  const { cache, search, stop, spans } = setUp();
  stop();
  instrument(cache);
  expect(await search('q')).toEqual([1]);
  expect(spans()).toEqual([]);
  expect(() => instrument(cache, { queries: true })).toThrow(/recordText/);
});
