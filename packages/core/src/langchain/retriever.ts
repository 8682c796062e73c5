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
import { callback, implementing } from '../support/options.js';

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
  /** What the result depends on, besides query and scope. Default: `configurable` and LangGraph's `context`. */
  params?(config: RunnableConfig): unknown;
}

/** What the frameworks keep in `configurable` for themselves. The ids beside it, such as `thread_id`, are keyed. */
const BOOKKEEPING = /^(__|checkpoint_|messageHistory$)/;

const paramsOf = ({ configurable = {}, context }: RunnableConfig & { context?: unknown }) => ({
  configurable: Object.fromEntries(Object.entries(configurable).filter(([key]) => !BOOKKEEPING.test(key))),
  context,
});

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
    const { scope } = this.#options;
    const { configurable = {}, signal } = config;
    const scoped =
      typeof scope === 'function'
        ? { scope: scope(config) }
        : 'scope' in configurable && { scope: configurable.scope };
    const search = this.#search(patchConfig({ ...config, runId: undefined }, { callbacks: run?.getChild() }));
    const found = await search(query, this.#params(config), { ...scoped, signal });
    return found.map((fields) => new Document(fields));
  }

  #search(config: RunnableConfig) {
    const { cache, name, params: _, ...options } = this.#options;
    if (typeof options.scope === 'function') delete options.scope;
    return cache.retriever<unknown, DocumentInterface<Metadata>[]>(
      name,
      (query, _params, { signal }) => this.#inner.invoke(query, { ...config, signal }),
      options as RetrieverOptions<unknown, DocumentInterface<Metadata>[]>,
    );
  }

  /** A vector store's retriever is often made for each request, with that user's filter, so its settings count. */
  #params(config: RunnableConfig): unknown {
    const { params } = this.#options;
    const { k, filter, searchType, searchKwargs } = this.#inner as unknown as Record<string, unknown>;
    const settings = { k, searchType, searchKwargs };
    const all = { ...settings, filter, ...(params ? { params: params(config) } : paramsOf(config)) };
    try {
      writeParams(params ? filter : all);
      return all;
    } catch (cause) {
      if (params) return { ...all, filter: undefined };
      throw new ArgumentError(
        `${messageOf(cause)} Give CachedRetriever a params option that says what the result depends on.`,
      );
    }
  }
}
