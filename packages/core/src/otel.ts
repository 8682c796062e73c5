import {
  type Attributes,
  type BatchObservableCallback,
  type Meter,
  type MeterProvider,
  metrics,
  SpanStatusCode,
  type Tracer,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import type { CacheEvents } from './cache/events.js';
import { type Cache, engineOf } from './create-cache.js';
import { messageOf } from './support/errors.js';
import { checkOptions, flag, implementing } from './support/options.js';

export interface InstrumentOptions {
  /** Default: the global one, which must be set by now. */
  meterProvider?: MeterProvider;
  /** Default: the global one. */
  tracerProvider?: TracerProvider;
  /** Puts queries on spans, and error messages too, which often quote them. Default: `false`. */
  recordText?: boolean;
}

const CHECKS = {
  meterProvider: implementing<MeterProvider>('getMeter'),
  tracerProvider: implementing<TracerProvider>('getTracer'),
  recordText: flag,
};

/** The default buckets are meant for milliseconds. */
const SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

/** Reports the cache's metrics, and a span for each load, until it closes or the function it gives is called. */
export function instrument(cache: Cache, options?: InstrumentOptions): () => void {
  const { events, closers } = engineOf(cache);
  const {
    meterProvider = metrics,
    tracerProvider = trace,
    recordText = false,
  } = checkOptions(options, CHECKS);
  const meter = meterProvider.getMeter('ragtier');
  const tracer = tracerProvider.getTracer('ragtier');
  const common = { 'ragtier.cache': events.cacheName };
  const about = (name: string | undefined): Attributes =>
    name === undefined ? common : { ...common, 'ragtier.retriever': name };
  const counter = (name: string, unit: string, description: string) =>
    meter.createCounter(`ragtier.${name}`, { unit, description });

  const hits = counter('hits', '{read}', 'Reads that a tier answered');
  const misses = counter('misses', '{read}', 'Reads that found no fresh result');
  const saved = counter('origin.time_saved', 's', 'Load time of the results that hits reused');
  const changes = counter('changes', '{change}', 'Changes that took effect on this instance');
  const errors = counter('errors', '{error}', 'Trouble that no caller saw');
  const loads = meter.createHistogram('ragtier.load.duration', {
    unit: 's',
    description: 'Calls to the origin',
    advice: { explicitBucketBoundaries: SECONDS },
  });

  const stops = [
    cache.on('hit', ({ name, source, stale, timeSaved }) => {
      hits.add(1, { ...about(name), 'ragtier.tier': source, 'ragtier.stale': stale });
      saved.add(timeSaved / 1000, about(name));
    }),
    cache.on('miss', ({ name, reason }) => misses.add(1, { ...about(name), 'ragtier.reason': reason })),
    cache.on('load', (load) => {
      const attributes = {
        ...about(load.name),
        'ragtier.background': load.background,
        ...(load.failed && errorType(load.error)),
      };
      loads.record(Math.max(0, load.duration) / 1000, attributes);
      recordSpan(tracer, load, attributes, recordText);
    }),
    cache.on('change', ({ kind }) => changes.add(1, { ...common, 'ragtier.kind': kind })),
    events.overhear((source, error) =>
      errors.add(1, { ...common, 'ragtier.source': source, ...errorType(error) }),
    ),
    observe(meter, cache, common),
  ];
  const stop = () => {
    closers.delete(stop);
    for (const one of stops.splice(0)) one();
  };
  closers.add(stop);
  return stop;
}

const errorType = (error: unknown) => ({ 'error.type': error instanceof Error ? error.name : '_OTHER' });

/** The event arrives in the context of the caller who began the load, whose span becomes the parent. */
function recordSpan(tracer: Tracer, load: CacheEvents['load'], attributes: Attributes, withText: boolean) {
  const span = tracer.startSpan(load.name === undefined ? 'ragtier.load' : `ragtier.load ${load.name}`, {
    startTime: new Date(load.startedAt),
    attributes: withText ? { ...attributes, 'ragtier.query': load.query } : attributes,
    root: load.background,
  });
  if (load.failed)
    span.setStatus({ code: SpanStatusCode.ERROR, ...(withText && { message: messageOf(load.error) }) });
  span.end(new Date(load.startedAt + Math.max(0, load.duration)));
}

function observe(meter: Meter, cache: Cache, common: Attributes): () => void {
  const gauge = (name: string, unit: string, description: string) =>
    meter.createObservableGauge(`ragtier.${name}`, { unit, description });
  const bytes = gauge('memory.size', 'By', 'Bytes in the memory tier');
  const entries = gauge('memory.entries', '{entry}', 'Entries in the memory tier');
  const available = gauge('tier.available', '1', '0 while a tier is being skipped');
  const unlogged = gauge('changes.unlogged', '{change}', 'Changes made here that have not reached the log');
  const report: BatchObservableCallback = (result) => {
    const { tiers, changeLog } = cache.stats();
    for (const [name, tier] of Object.entries(tiers))
      result.observe(available, Number(tier.available), { ...common, 'ragtier.tier': name });
    result.observe(bytes, tiers.memory?.bytes ?? 0, common);
    result.observe(entries, tiers.memory?.entries ?? 0, common);
    result.observe(unlogged, changeLog.unlogged, common);
  };
  const gauges = [bytes, entries, available, unlogged];
  meter.addBatchObservableCallback(report, gauges);
  return () => meter.removeBatchObservableCallback(report, gauges);
}
