import type { Engine } from '../cache/engine.js';
import {
  type EntryOptions,
  type EntrySettings,
  settingsOfCall,
  withEntryOptions,
} from '../cache/entry-options.js';
import { DEFAULT_ORIGIN } from '../cache/options.js';
import type { Request, Source } from '../cache/request.js';
import { keyOf, keyPrefix } from '../entry/keys.js';
import { Limiter } from '../origin/limiter.js';
import { chunks, ignore, pacer, unlessAborted } from '../support/async.js';
import { ArgumentError } from '../support/errors.js';
import { callback, checkOptions, countFrom, label, refuse } from '../support/options.js';
import type { Search } from '../tiers/search.js';
import { EmbeddingBatches, type EmbedMany } from './embedding-batches.js';
import { checkText, SOURCE_CHECKS, type SourceOptions } from './requests.js';

export type EmbedOptions = Omit<EntryOptions, 'documents' | 'strategy' | 'isEmpty' | 'emptyTtl'>;

export interface EmbedderOptions extends EmbedOptions, SourceOptions {
  /** Most texts in one call to `embedMany`. Default: 64. */
  batchSize?: number;
}

/** Gives one vector for each text, in order. */
export type Embedder = (texts: readonly string[], options?: EmbedOptions) => Promise<Float32Array[]>;

const EMBEDDER_CHECKS = { batchSize: countFrom(1), ...SOURCE_CHECKS };

/** An embedding does not go stale; expiry only frees the room of texts that nobody asks for. */
const DEFAULT_TTL = 30 * 86_400_000;
/** An embedding depends on its text and its model alone, whatever the cache's defaults say. */
const INDEPENDENT = { documents: undefined, strategy: 'ttl', isEmpty: () => false } as const;
/** Batches that one call has under way. A local model works through them in turn, while their time runs. */
const DEFAULT_LANES = 4;
const TEXTS_PER_SEARCH = 256;
const NO_LIMIT = Number.POSITIVE_INFINITY;

type Miss = readonly [Request, Search];

export function createEmbedder(
  engine: Engine,
  name: string,
  embedMany: EmbedMany,
  options: unknown,
): Embedder {
  label(name, "An embedder's name");
  callback(embedMany, 'embedMany');
  const checked = checkOptions(options, EMBEDDER_CHECKS);
  const { batchSize = 64 } = checked;
  const { reader, stack, platform, clock } = engine;
  const defaults = withEntryOptions({ ...engine.defaults, ttl: engine.givenTtl ?? DEFAULT_TTL }, checked);
  const prefix = keyPrefix('embedder', name, checked.version);
  const limited = engine.source('embedder', name, checked.origin);
  const batches = new EmbeddingBatches(engine, limited.limiter, embedMany, batchSize);
  const lanes = Math.min(checked.origin?.concurrency ?? DEFAULT_LANES, limited.limiter.limits.concurrency);
  // The limits apply to batches, so a single text passes freely.
  const limiter = new Limiter({ ...DEFAULT_ORIGIN, concurrency: NO_LIMIT, timeout: NO_LIMIT }, clock);
  const source: Source = { ...limited, limiter };

  /** Fills in the vectors a slice at a time, so that a call of any size floods no queue. */
  async function fill(vectors: Map<string, unknown>, texts: string[], settings: EntrySettings) {
    const misses: Miss[] = [];
    const underWay: Promise<unknown>[] = [];
    const pace = pacer(platform);
    const answer = async ([request, search]: Miss) =>
      void vectors.set(request.query, await reader.answer(request, search, false));

    async function find(query: string): Promise<Miss | undefined> {
      const key = keyOf(prefix, settings.scope, query);
      const hit = reader.fromMemory(source, key, query, settings, false);
      if (hit) return void vectors.set(query, await hit);
      const load: Request['load'] = (context) => batches.load(query, settings, context);
      const request = { source, key, query, settings, load, warm: false };
      const search = await reader.search(request, true, true);
      return search.fresh ? answer([request, search]) : [request, search];
    }

    async function sendBatch(): Promise<void> {
      if (underWay.length >= lanes) {
        await underWay.shift();
        // A fast model must not outrun the write queues, which would then skip what was loaded.
        await stack.written();
        await pace();
        engine.checkOpen();
      }
      const batch = Promise.all(misses.splice(0, batchSize).map(answer));
      // It may fail before its turn to be awaited.
      batch.catch(ignore);
      underWay.push(batch);
    }

    for (const slice of chunks(texts, TEXTS_PER_SEARCH)) {
      settings.signal?.throwIfAborted();
      for (const miss of await Promise.all(slice.map(find))) if (miss) misses.push(miss);
      while (misses.length >= batchSize) await sendBatch();
      // A small call must not pause, or it would miss the batch of its tick.
      if (slice.length === TEXTS_PER_SEARCH) await pace();
    }
    if (misses.length > 0) await sendBatch();
    await Promise.all(underWay);
  }

  return async (texts, callOptions) => {
    const settings = { ...settingsOfCall(defaults, callOptions), ...INDEPENDENT };
    if (!Array.isArray(texts)) refuse('The texts', 'a list of strings', texts);
    const asked = Array.from(texts, (text) => checkText(text, 'Each text'));
    const vectors = new Map<string, Float32Array>();
    await unlessAborted(fill(vectors, [...new Set(asked)], settings), settings.signal);
    const given = new Set<Float32Array>();
    const dimensions = vectors.values().next().value?.length;
    return asked.map((text) => {
      const vector = vectors.get(text) as Float32Array;
      if (vector.length !== dimensions) {
        throw new ArgumentError(
          `${JSON.stringify(name)} has vectors of ${dimensions} and of ${vector.length} dimensions. Change the model or version option with the model.`,
        );
      }
      // A text that is listed twice gets two arrays.
      if (given.has(vector)) return vector.slice();
      given.add(vector);
      return vector;
    });
  };
}
