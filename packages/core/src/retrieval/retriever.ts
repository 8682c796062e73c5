import type { Engine } from '../cache/engine.js';
import {
  type EntryOptions,
  type EntrySettings,
  settingsOfCall,
  withEntryOptions,
} from '../cache/entry-options.js';
import type { Lookup } from '../cache/reader.js';
import type { LoadContext, Loading, Question, Request } from '../cache/request.js';
import { normalizeQuery, writeParams } from '../entry/key-text.js';
import { keyOf, keyPrefix } from '../entry/keys.js';
import { copyValue } from '../entry/value/index.js';
import { callback, checkOptions, label } from '../support/options.js';
import { checkText, obey, SOURCE_CHECKS, type SourceOptions } from './requests.js';
import { type WarmOptions, type WarmReport, warm } from './warm.js';

export type Retrieve<Params, Value> = (
  query: string,
  params: Params,
  context: LoadContext,
) => Value | PromiseLike<Value>;

export interface RetrieverOptions<Params, Value> extends EntryOptions<Value>, SourceOptions {
  /** What goes into the key for a query. Default: NFC, trimmed, spaces collapsed, lower-cased. */
  normalize?(query: string): string;
  /** Return `false`, or throw, to refuse a request before any tier or load. */
  validate?(query: string, params: Params): unknown;
}

/** `params` may be left out if the retriever needs none; it is then given `{}`. */
export type SearchArguments<Params, Value> =
  Record<never, never> extends Params
    ? [query: string, params?: Params, options?: EntryOptions<Value>]
    : [query: string, params: Params, options?: EntryOptions<Value>];

export interface Retriever<Params, Value> {
  (...request: SearchArguments<Params, Value>): Promise<Value>;
  /** The same read, explained. */
  lookup(...request: SearchArguments<Params, Value>): Promise<Lookup<Value>>;
  /** What is cached, with no load and no heat. */
  peek(...request: SearchArguments<Params, Value>): Promise<Lookup<Value> | undefined>;
  /** Drops this one result, on every instance that shares the change log. */
  delete(...request: SearchArguments<Params, Value>): Promise<void>;
  /** Loads those of the queries that are missing. */
  warm(
    queries: Iterable<string> | AsyncIterable<string>,
    options?: WarmOptions<Params, Value>,
  ): Promise<WarmReport>;
}

export const RETRIEVER_CHECKS = {
  normalize: callback<(query: string) => unknown>,
  validate: callback<(query: string, params: unknown) => unknown>,
  ...SOURCE_CHECKS,
};

const NO_PARAMS = Object.freeze({});

/** How one question is loaded. */
type LoaderFor<Params> = (question: Question, params: Params) => Loading;

export function calling<Params>(retrieve: Retrieve<Params, unknown>): LoaderFor<Params> {
  callback(retrieve, 'retrieve');
  return ({ query }, params) => ({ load: (context) => retrieve(query, params, context) });
}

interface RetrieverInside {
  readonly engine: Engine;
  request(query: string, params: unknown, callOptions: unknown): Request;
}

/** For what follows a result after it has been read, such as the React hook. */
export const insides = new WeakMap<object, RetrieverInside>();

export function createRetriever<Params, Value>(
  engine: Engine,
  name: string,
  loaderFor: LoaderFor<Params>,
  options: unknown,
): Retriever<Params, Value> {
  label(name, "A retriever's name");
  const checked = checkOptions(options, RETRIEVER_CHECKS);
  const { normalize, validate } = checked;
  const defaults = withEntryOptions(engine.defaults, checked);
  const source = engine.source('retriever', name, checked.origin);
  const prefix = keyPrefix('retriever', name, checked.version);
  const { reader, writer } = engine;

  function keyFor(query: string, params: unknown, settings: EntrySettings): string {
    checkText(query, 'The query');
    if (validate) obey(validate(query, params), name);
    const text = normalize ? checkText(normalize(query), 'What normalize gives') : normalizeQuery(query);
    return keyOf(prefix, settings.scope, writeParams(params) + text);
  }

  function requestFor(
    key: string,
    query: string,
    params: unknown,
    settings: EntrySettings,
    isWarm = false,
  ): Request {
    // 1. the key is made; 2. the caller reuses its params object; 3. the loader would see other params.
    const asKeyed = copyValue(params) as Params;
    const { load, reuse } = loaderFor({ source, key, query, settings }, asKeyed);
    return { source, key, query, settings, load, reuse, warm: isWarm };
  }

  function read(query: string, params: unknown, callOptions: unknown, explain: boolean): Promise<unknown> {
    try {
      const settings = settingsOfCall(defaults, callOptions);
      const key = keyFor(query, params, settings);
      return (
        reader.fromMemory(source, key, query, settings, explain) ??
        reader.read(requestFor(key, query, params, settings), explain)
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  const search = (query: string, params: unknown = NO_PARAMS, call?: unknown) =>
    read(query, params, call, false);
  search.lookup = (query: string, params: unknown = NO_PARAMS, call?: unknown) =>
    read(query, params, call, true);
  search.peek = async (query: string, params: unknown = NO_PARAMS, call?: unknown) => {
    const settings = settingsOfCall(defaults, call);
    return reader.peek({ source, key: keyFor(query, params, settings), query, settings });
  };
  search.delete = async (query: string, params: unknown = NO_PARAMS, call?: unknown) =>
    writer.delete(keyFor(query, params, settingsOfCall(defaults, call)));
  search.warm = (queries: unknown, warmOptions?: unknown) =>
    warm(engine, defaults, queries, warmOptions, (query, settings, params = NO_PARAMS) =>
      requestFor(keyFor(query, params, settings), query, params, settings, true),
    );
  insides.set(search, {
    engine,
    request(query, params = NO_PARAMS, call) {
      const settings = settingsOfCall(defaults, call);
      return requestFor(keyFor(query, params, settings), query, params, settings);
    },
  });
  return search as unknown as Retriever<Params, Value>;
}
