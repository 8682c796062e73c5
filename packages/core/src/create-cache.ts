import { Engine } from './cache/engine.js';
import { type DocumentId, type EntryOptions, settingsOfCall } from './cache/entry-options.js';
import type { CacheEvents, EventName } from './cache/events.js';
import type { CacheOptions } from './cache/options.js';
import { statsOf } from './cache/report.js';
import type { LoadContext, Question } from './cache/request.js';
import type { Runtime } from './cache/runtime.js';
import type { CacheStats } from './cache/stats.js';
import type { DocumentChangeOptions, ScopeOption } from './cache/writer.js';
import { keyOf, PLAIN_PREFIX } from './entry/keys.js';
import { type ById, type ByIdOptions, createById, type LoadById } from './retrieval/by-id.js';
import { createEmbedder, type Embedder, type EmbedderOptions } from './retrieval/embedder.js';
import type { EmbedMany } from './retrieval/embedding-batches.js';
import { checkText } from './retrieval/requests.js';
import {
  calling,
  createRetriever,
  type Retrieve,
  type Retriever,
  type RetrieverOptions,
} from './retrieval/retriever.js';
import { type Checks, callback, refuse } from './support/options.js';
import { portablePlatform } from './support/platform.js';

type DocumentIds = DocumentId | Iterable<DocumentId>;

export interface Cache {
  /** The cached value, or `load(context)` once for everyone who is asking. */
  getOrLoad<Value>(
    key: string,
    load: (context: LoadContext) => Value | PromiseLike<Value>,
    options?: EntryOptions<Value>,
  ): Promise<Value>;
  /** The fresh value, or `undefined`. */
  get<Value = unknown>(key: string, options?: EntryOptions<Value>): Promise<Value | undefined>;
  /** Only loaders are protected from racing a change: prefer `getOrLoad` for what comes from the origin. */
  set<Value>(key: string, value: Value, options?: EntryOptions<Value>): Promise<void>;
  delete(key: string, options?: EntryOptions): Promise<void>;

  /** Caches a search by its query, params and scope. */
  retriever<Params, Value>(
    name: string,
    retrieve: Retrieve<Params, Value>,
    options?: RetrieverOptions<Params, Value>,
  ): Retriever<Params, Value>;
  /** Caches documents or chunks by id. Each result cites its own id. */
  byId<Value, Id extends DocumentId = string>(
    name: string,
    load: LoadById<Id, Value>,
    options?: ByIdOptions<Id, Value>,
  ): ById<Id, Value>;
  /** Caches embeddings text by text, exactly as written. Only the misses go out, in batches. */
  embedder(name: string, embedMany: EmbedMany, options?: EmbedderOptions): Embedder;

  /** Tell the cache about the corpus, after the change is committed. */
  readonly documents: {
    added(ids: DocumentIds, options?: DocumentChangeOptions): Promise<void>;
    updated(ids: DocumentIds, options?: DocumentChangeOptions): Promise<void>;
    removed(ids: DocumentIds, options?: ScopeOption): Promise<void>;
  };
  /** Outdates everything. */
  expireAll(): Promise<void>;
  /** Drops and erases everything, or one scope and those below it. */
  clear(options?: ScopeOption): Promise<void>;

  stats(): CacheStats;
  /** Gives a function that removes the listener. */
  on<Name extends EventName>(event: Name, listener: (event: CacheEvents[Name]) => unknown): () => void;
  /** Waits for background writes, refreshes and erasure. Rejects with `TimeoutError` after 30 s. */
  flush(): Promise<void>;
  /** Flushes for up to 5 s, then releases every connection, file, worker and timer. */
  close(): Promise<void>;
}

const engines = new WeakMap<Cache, Engine>();

/** For what is built on a cache from outside it, such as the change feed. */
export const engineOf = (cache: Cache): Engine =>
  engines.get(cache) ?? refuse('cache', 'made by createCache', cache);

/** `createCache` for any runtime. */
export function buildCache<C extends Checks>(options: CacheOptions, runtime: Runtime<C>): Cache {
  const engine = new Engine(options, runtime as Runtime<Checks>);
  const { reader, writer, defaults } = engine;
  const source = engine.source('plain', undefined);

  function ask(query: string, callOptions: unknown): Question {
    const settings = settingsOfCall(defaults, callOptions);
    if (checkText(query, 'The key') === '') refuse('The key', 'a non-empty string', query);
    return { source, key: keyOf(PLAIN_PREFIX, settings.scope, query), query, settings };
  }

  /** Not `async`, so that a hit in memory costs one promise. Without `load`, it is `get`. */
  function read<Value>(query: string, callOptions: unknown, loads: boolean, load?: unknown): Promise<Value> {
    try {
      const { key, settings } = ask(query, callOptions);
      const loader = loads ? callback<(context: LoadContext) => unknown>(load, 'load') : undefined;
      return (reader.fromMemory(source, key, query, settings, false) ??
        (loader
          ? reader.read({ source, key, query, settings, load: loader, warm: false }, false)
          : reader.get({ source, key, query, settings }))) as Promise<Value>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  const cache: Cache = {
    getOrLoad: (key, load, callOptions) => read(key, callOptions, true, load),
    get: (key, callOptions) => read(key, callOptions, false),
    set: async (key, value, callOptions) => writer.set(ask(key, callOptions), value),
    delete: async (key, callOptions) => writer.delete(ask(key, callOptions).key),
    retriever: (name, retrieve, own) => createRetriever(engine, name, calling(retrieve), own),
    byId: (name, load, own) => createById(engine, name, load, own),
    embedder: (name, embedMany, own) => createEmbedder(engine, name, embedMany, own),
    documents: {
      added: (ids, own) => writer.documents('added', ids, own),
      updated: (ids, own) => writer.documents('updated', ids, own),
      removed: (ids, own) => writer.documents('removed', ids, own),
    },
    expireAll: () => writer.expireAll(),
    clear: (own) => writer.clear(own),
    stats: () => statsOf(engine),
    on: (event, listener) => engine.events.on(event, listener),
    flush: () => engine.flush(),
    close: () => engine.close(),
  };
  engines.set(cache, engine);
  return cache;
}

/** A cache in memory alone, unless it is given `tiers`. */
export const createCache = (options: CacheOptions): Cache =>
  buildCache(options, {
    platform: portablePlatform,
    memoryBytes: 64 * 2 ** 20,
    options: {},
    open: () => ({ tiers: [] }),
  });
