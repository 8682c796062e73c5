import { useEffect, useMemo, useSyncExternalStore } from 'react';
import type { EntryOptions } from './cache/entry-options.js';
import type { Request } from './cache/request.js';
import { insides, type Retriever } from './retrieval/retriever.js';
import { EMPTY, LOADING, Watch, type WatchState } from './retrieval/watch.js';
import { ignore } from './support/async.js';
import { messageOf } from './support/errors.js';
import { refuse } from './support/options.js';

export interface Retrieval<Value> extends WatchState<Value> {
  /** Reads again through the cache, after an error or to pick up an expiry. */
  readonly retry: () => void;
}

export type RetrievalOptions<Value> = Omit<EntryOptions<Value>, 'signal'>;

type Rest<Params, Value> =
  Record<never, never> extends Params
    ? [params?: Params, options?: RetrievalOptions<Value>]
    : [params: Params, options?: RetrievalOptions<Value>];

/** What stands in for a `Watch` when there is nothing to read. */
const fixed = (state: WatchState<never>) => ({ state, subscribe: () => ignore, retry: ignore });

/**
 * The result of `search(query, params, options)`, read again whenever a change touches it.
 * A `query` of `null` or `undefined` reads nothing. On a server it only reports that it is loading.
 */
export function useRetrieval<Params, Value>(
  search: Retriever<Params, Value>,
  query: string | null | undefined,
  ...[params, options]: Rest<NoInfer<Params>, NoInfer<Value>>
): Retrieval<Value> {
  const { engine, request: ask } =
    insides.get(search) ?? refuse('The search', 'made by cache.retriever, and not wrapped', search);
  let request: Request | undefined;
  let error: unknown;
  try {
    if (options && 'signal' in options) refuse('signal', 'left to the hook', options.signal);
    if (query !== null && query !== undefined) request = ask(query, params, options);
  } catch (thrown) {
    error = thrown;
  }

  // Each key has a store of its own, so no render can pair one request with another's result.
  const key = request?.key;
  const refusal = error === undefined ? undefined : messageOf(error);
  // `key` and `refusal` stand for objects that each render makes anew.
  const store = useMemo(
    () => (request ? new Watch<Value>(engine, request) : fixed({ ...EMPTY, error })),
    [engine, key, refusal],
  );
  // A later read must use the latest retriever and options, which may hold a renewed token.
  useEffect(() => {
    if (request && store instanceof Watch) store.request = request;
  });
  const state = useSyncExternalStore(
    store.subscribe,
    () => store.state,
    () => (request ? LOADING : store.state),
  );
  return useMemo(() => ({ ...state, retry: store.retry }), [state, store]);
}
