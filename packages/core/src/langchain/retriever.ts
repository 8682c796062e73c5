import {
  type CallbackManagerForRetrieverRun,
  parseCallbackConfigArg,
} from '@langchain/core/callbacks/manager';
import { Document, type DocumentInterface } from '@langchain/core/documents';
import { BaseRetriever } from '@langchain/core/retrievers';
import { ensureConfig, patchConfig, type RunnableConfig } from '@langchain/core/runnables';
import type { Cache } from '../create-cache.js';
import { writeParams } from '../entry/key-text.js';
import type { Scope } from '../entry/scope.js';
import type { RetrieverOptions } from '../retrieval/retriever.js';
import { ArgumentError, messageOf } from '../support/errors.js';
import { callback, implementing, label } from '../support/options.js';

type AnyMetadata = DocumentInterface['metadata'];

/** A retriever, or any runnable from a query to documents. */
interface Invocable<Metadata extends AnyMetadata> {
  invoke(query: string, config?: RunnableConfig): Promise<DocumentInterface<Metadata>[]>;
}

export interface CachedRetrieverOptions<Metadata extends AnyMetadata = AnyMetadata>
  extends Omit<RetrieverOptions<unknown, DocumentInterface<Metadata>[]>, 'scope' | 'signal'> {
  cache: Cache;
  name: string;
  /** A function gives each call's scope. Without one, `configurable.scope` does, if the call has it. */
  scope?: Scope | ((config: RunnableConfig) => Scope);
  /** What the result depends on in the call's config. Default: `configurable`, `context`, `metadata` and `tags`. */
  params?(config: RunnableConfig): unknown;
  /** Keyed in place of the retriever's `filter`, where that is a function or a class instance. */
  filterKey?: string;
}

/** What the frameworks keep in `configurable` for themselves. The ids beside it, such as `thread_id`, are keyed. */
const BOOKKEEPING = /^(__pregel_|(checkpoint_(id|ns|map)|messageHistory)$)/;
/** What they put in `metadata` for each run or step. Not all of `langgraph_`, which also names the user. */
const PER_RUN =
  /^(__pregel_|(checkpoint_(id|ns)|run_id|run_attempt|timeoutMs|langgraph_(step|triggers|path|checkpoint_ns|request_id))$)/;

const without = (names: RegExp, record: Record<string, unknown> = {}) =>
  Object.fromEntries(Object.entries(record).filter(([key]) => !names.test(key)));

const paramsOf = ({ configurable, context, metadata, tags }: RunnableConfig & { context?: unknown }) => ({
  configurable: without(BOOKKEEPING, configurable),
  context,
  metadata,
  tags,
});

function keyable<T extends object>(parts: T, remedy: string): T {
  try {
    writeParams(parts);
    return parts;
  } catch (cause) {
    throw new ArgumentError(`${messageOf(cause)} Give CachedRetriever ${remedy}.`);
  }
}

/** Any retriever, cached by its query, its scope and whatever else the call could make it depend on. */
export class CachedRetriever<Metadata extends AnyMetadata = AnyMetadata> extends BaseRetriever<Metadata> {
  lc_namespace = ['ragtier', 'retrievers'];
  readonly #inner: Invocable<Metadata>;
  readonly #options: CachedRetrieverOptions<Metadata>;

  static override lc_name(): string {
    return 'CachedRetriever';
  }

  constructor(retriever: Invocable<Metadata>, options: CachedRetrieverOptions<Metadata>) {
    super();
    this.#inner = implementing<Invocable<Metadata>>('invoke')(retriever, 'The retriever');
    this.#options = { ...options };
    implementing<Cache>('retriever')(options?.cache, 'cache');
    if (options.params !== undefined) callback(options.params, 'params');
    if (options.filterKey !== undefined) label(options.filterKey, 'filterKey');
    // Made only so that a wrong option throws now.
    this.#search({});
  }

  override async invoke(query: string, options?: RunnableConfig): Promise<DocumentInterface<Metadata>[]> {
    const config = ensureConfig(parseCallbackConfigArg(options));
    // The base class runs the callbacks but does not pass the config on, so each call gets a view that has it.
    const view: this = Object.create(this);
    view._getRelevantDocuments = (text, run) => this.#retrieve(text, config, run);
    return super.invoke.call(view, query, config);
  }

  override _getRelevantDocuments(query: string, run?: CallbackManagerForRetrieverRun) {
    return this.#retrieve(query, ensureConfig(), run);
  }

  async #retrieve(
    query: string,
    config: RunnableConfig,
    run: CallbackManagerForRetrieverRun | undefined,
  ): Promise<DocumentInterface<Metadata>[]> {
    const { scope, params } = this.#options;
    const { configurable = {}, signal } = config;
    const scoped =
      typeof scope === 'function'
        ? { scope: scope(config) }
        : 'scope' in configurable && { scope: configurable.scope };
    // Metadata that is not keyed is withheld, so no result can depend on it. Callbacks inherit it from `run`.
    const metadata = params ? config.metadata : without(PER_RUN, config.metadata);
    const passed = { ...config, metadata };
    const search = this.#search(patchConfig({ ...passed, runId: undefined }, { callbacks: run?.getChild() }));
    const found = await search(query, this.#params(passed), { ...scoped, signal });
    return found.map((fields) => new Document(fields));
  }

  #search(config: RunnableConfig) {
    const { cache, name, params: _, filterKey: _filterKey, ...options } = this.#options;
    if (typeof options.scope === 'function') delete options.scope;
    return cache.retriever<unknown, DocumentInterface<Metadata>[]>(
      name,
      (query, _params, { signal }) => this.#inner.invoke(query, { ...config, signal }),
      options as RetrieverOptions<unknown, DocumentInterface<Metadata>[]>,
    );
  }

  /** A vector store's retriever is often made for each request, with that user's filter, so its settings count. */
  #params(config: RunnableConfig): unknown {
    const { params, filterKey } = this.#options;
    const { k, filter, searchType, searchKwargs } = this.#inner as unknown as Record<string, unknown>;
    return {
      k,
      searchType,
      searchKwargs,
      ...keyable(
        filterKey ? { filterKey } : { filter },
        'a filterKey option that tells it from other filters',
      ),
      ...(params
        ? { params: params(config) }
        : keyable(paramsOf(config), 'a params option that says what the result depends on')),
    };
  }
}
