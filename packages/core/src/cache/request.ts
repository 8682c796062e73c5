import type { Entry } from '../entry/entry.js';
import type { Scope } from '../entry/scope.js';
import type { Vector } from '../entry/vectors.js';
import type { Limiter } from '../origin/limiter.js';
import type { Duration } from '../support/options.js';
import type { EntrySettings } from './entry-options.js';
import type { Counters } from './stats.js';

/** What a loader is given. */
export interface LoadContext {
  /** Aborts when the last caller has left, or time is up. Pass it on to any call that the loader makes to the cache. */
  readonly signal: AbortSignal;
  readonly scope: Scope | undefined;
  /** Sets this result's `ttl`. `0` keeps it out of the cache. */
  setTtl(ttl: Duration): void;
  /** Says that only a vector with at least this cosine to `vector` could enter the result. */
  near(vector: Vector, cutoff: number): void;
}

export type SourceKind = 'plain' | 'retriever' | 'byId' | 'embedder';

/** A retriever, `byId` or embedder, or all plain keys together. Those of one kind and name are one source. */
export interface Source {
  readonly kind: SourceKind;
  readonly name: string | undefined;
  readonly limiter: Limiter;
  readonly counters: Counters;
}

/** What is being asked for. */
export interface Question {
  readonly source: Source;
  readonly key: string;
  /** The key or query as the caller gave it, for events. */
  readonly query: string;
  readonly settings: EntrySettings;
}

export interface Loading {
  readonly load: (context: LoadContext) => unknown;
  /** Tried before `load` when a caller waits. It may give an entry made from a similar question's result. */
  readonly reuse?: ((context: LoadContext) => Promise<Entry | undefined>) | undefined;
}

export interface Request extends Question, Loading {
  /** Background work: it queues behind callers, and is spared probation. */
  readonly warm: boolean;
  /** Told which entry answered, if one did. */
  readonly served?: (entry: Entry) => void;
}
