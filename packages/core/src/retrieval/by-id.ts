import type { Engine } from '../cache/engine.js';
import {
  type DocumentId,
  documentId,
  type EntryOptions,
  settingsOfCall,
  withEntryOptions,
} from '../cache/entry-options.js';
import type { LoadContext, Request } from '../cache/request.js';
import { keyOf, keyPrefix } from '../entry/keys.js';
import { unlessAborted } from '../support/async.js';
import { callback, checkOptions, label } from '../support/options.js';
import { KnownIds, type ListIds } from './known-ids.js';
import { obey, SOURCE_CHECKS, type SourceOptions } from './requests.js';

export type LoadById<Id, Value> = (id: Id, context: LoadContext) => Value | PromiseLike<Value>;

export interface ByIdOptions<Id, Value> extends EntryOptions<Value>, SourceOptions {
  /** Lists every id that exists, in all scopes. Any other id then gives `undefined` with no load. */
  ids?: ListIds;
  /** Return `false`, or throw, to refuse an id before any tier or load. */
  validate?(id: Id): unknown;
}

export interface ById<Id, Value> {
  (id: Id, options?: EntryOptions<Value>): Promise<Value | undefined>;
  /** Resolves once the filter of known ids is built. */
  ready(): Promise<void>;
}

const BY_ID_CHECKS = {
  ids: callback<ListIds>,
  validate: callback<(id: unknown) => unknown>,
  ...SOURCE_CHECKS,
};

/** With a short `ttl`, listing every id that often would cost the origin more than the filter saves. */
const SHORTEST_FILTER_LIFE = 60_000;

export function createById<Id extends DocumentId, Value>(
  engine: Engine,
  name: string,
  load: LoadById<Id, Value>,
  options: unknown,
): ById<Id, Value> {
  label(name, "A byId's name");
  callback(load, 'load');
  const checked = checkOptions(options, BY_ID_CHECKS);
  const { ids, validate } = checked;
  const defaults = withEntryOptions(engine.defaults, checked);
  const source = engine.source('byId', name, checked.origin);
  const prefix = keyPrefix('byId', name, checked.version);
  const { reader, changes, clock } = engine;
  const known =
    ids &&
    KnownIds.of(engine, prefix, ids, {
      areDocuments: defaults.documents === undefined,
      maxAge: Math.max(defaults.ttl, SHORTEST_FILTER_LIFE),
      timeout: source.limiter.limits.timeout,
    });

  async function readUnknown(request: Request): Promise<unknown> {
    engine.checkOpen();
    // Another instance may have added the id, so the filter speaks only once this one is up to date.
    const confirmed = changes.follower.isCurrent(clock.now()) || (await changes.follower.confirm());
    if (!confirmed || !known?.lacks(request.query)) return reader.read(request, false);
    reader.countMiss(request, 'filtered');
    return undefined;
  }

  function get(id: Id, callOptions?: unknown): Promise<unknown> {
    try {
      const settings = settingsOfCall(defaults, callOptions);
      const query = documentId(id, 'The id');
      if (validate) obey(validate(id), name);
      const key = keyOf(prefix, settings.scope, query);
      const hit = reader.fromMemory(source, key, query, settings, false);
      if (hit) return hit;
      const request: Request = {
        source,
        key,
        query,
        settings,
        load: (context) => load(id, context),
        warm: false,
      };
      return known?.lacks(query)
        ? unlessAborted(readUnknown(request), settings.signal)
        : reader.read(request, false);
    } catch (error) {
      return Promise.reject(error);
    }
  }
  get.ready = async () => known?.ready();
  return get as ById<Id, Value>;
}
