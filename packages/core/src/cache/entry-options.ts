import type { Strategy } from '../changes/subjects.js';
import { type CheckedScope, checkScope, NO_SCOPE, type Scope } from '../entry/scope.js';
import { limits } from '../support/limits.js';
import {
  type Check,
  callback,
  checkOptions,
  type Duration,
  duration,
  flag,
  fraction,
  label,
  oneOf,
  refuse,
  withinLimit,
} from '../support/options.js';

/** `7` and `'7'` are one id. */
export type DocumentId = string | number | bigint;

/** With `undefined` for an id, or for the whole list, the value cites every document. */
export type Citations = Iterable<DocumentId | null | undefined> | DocumentId | undefined;

/** Accepted by `createCache`, by a retriever and by each call; the nearest wins. */
export interface EntryOptions<Value = unknown> {
  /** Longest a result is fresh. Default: `'1h'`. */
  ttl?: Duration;
  /** The last share of `ttl` over which expiry is spread. Default: 0.2. */
  jitter?: number;
  /** For an empty result from a loader; never above `ttl`. Default: `'60s'`. */
  emptyTtl?: Duration;
  /** Default: `null`, `undefined` and `[]` are empty. */
  isEmpty?(value: Value): boolean;
  /** For this long after expiry, answer at once and refresh in the background. */
  staleWhileRevalidate?: Duration;
  /** For this long after expiry, answer with the old value if the origin fails. */
  staleIfError?: Duration;
  /** A hit this soon before expiry refreshes in the background, so that a hot key never misses. */
  refreshAhead?: Duration;
  /** The documents that the value came from. */
  documents?: readonly (DocumentId | undefined)[] | ((value: NonNullable<Value>) => Citations);
  /** What a document change invalidates. Default: `'hybrid'`. */
  strategy?: Strategy;
  /** Who may see the result. */
  scope?: Scope;
  /** Refuse any call that has no scope. */
  requireScope?: boolean;
  signal?: AbortSignal;
}

export const EVERY_DOCUMENT = 'every';
export type Cited = readonly string[] | typeof EVERY_DOCUMENT;

export interface EntrySettings {
  readonly ttl: number;
  readonly jitter: number;
  readonly emptyTtl: number;
  readonly isEmpty: (value: unknown) => boolean;
  readonly staleWhileRevalidate: number;
  readonly staleIfError: number;
  readonly refreshAhead: number;
  readonly documents: Cited | ((value: unknown) => unknown) | undefined;
  readonly strategy: Strategy;
  readonly scope: CheckedScope;
  readonly requireScope: boolean;
  readonly signal: AbortSignal | undefined;
}

export const DEFAULT_ENTRY_SETTINGS: EntrySettings = {
  ttl: 3_600_000,
  jitter: 0.2,
  emptyTtl: 60_000,
  isEmpty: (value) => value === null || value === undefined || (Array.isArray(value) && value.length === 0),
  staleWhileRevalidate: 0,
  staleIfError: 0,
  refreshAhead: 0,
  documents: undefined,
  strategy: 'hybrid',
  scope: NO_SCOPE,
  requireScope: false,
  signal: undefined,
};

export const documentId: Check<string> = (value, name) => {
  if (typeof value === 'bigint' || Number.isFinite(value)) return String(value);
  if (typeof value !== 'string') refuse(name, 'a string or a number', value);
  return label(value, name);
};

/** One id or many. An iterable may be endless, so it is left as soon as it has passed every limit on ids. */
export function listOf(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  if (typeof value !== 'object' || value === null || !(Symbol.iterator in value)) return [value];
  const ids: unknown[] = [];
  for (const id of value as Iterable<unknown>) if (ids.push(id) > limits.idsPerChange) break;
  return ids;
}

export function checkCitations(value: unknown): Cited {
  const ids: string[] = [];
  for (const id of listOf(value)) {
    if (id === undefined || id === null) return EVERY_DOCUMENT;
    ids.push(documentId(id, 'Each id in documents'));
  }
  return ids;
}

const documents: Check<EntrySettings['documents']> = (value, name) => {
  if (typeof value === 'function') return value as (value: unknown) => unknown;
  if (!Array.isArray(value)) refuse(name, 'a list of ids, or a function from the value to one', value);
  withinLimit(name, value.length, limits.documentsPerEntry, 'ids');
  return checkCitations(value);
};

const signal: Check<AbortSignal> = (value, name) =>
  typeof (value as AbortSignal | null)?.aborted === 'boolean'
    ? (value as AbortSignal)
    : refuse(name, 'an AbortSignal', value);

export const ENTRY_CHECKS = {
  ttl: duration,
  jitter: fraction,
  emptyTtl: duration,
  isEmpty: callback<EntrySettings['isEmpty']>,
  staleWhileRevalidate: duration,
  staleIfError: duration,
  refreshAhead: duration,
  documents,
  strategy: oneOf('hybrid', 'active', 'versioned', 'ttl'),
  scope: checkScope,
  requireScope: flag,
  signal,
} satisfies { [K in keyof EntrySettings]: Check<EntrySettings[K]> };

/** The settings of one call, which is refused here if it lacks a scope or is already aborted. */
export function settingsOfCall(base: EntrySettings, options: unknown): EntrySettings {
  const settings = options === undefined ? base : checkOptions(options, ENTRY_CHECKS, '', { ...base });
  if (settings.requireScope && settings.scope === NO_SCOPE)
    refuse('With requireScope, scope', 'given', undefined);
  if (settings.signal?.aborted) throw settings.signal.reason;
  return settings;
}

/** `base` with those of the checked options that are entry options. */
export function withEntryOptions(base: EntrySettings, checked: object): EntrySettings {
  return { ...base, ...Object.fromEntries(Object.entries(checked).filter(([key]) => key in ENTRY_CHECKS)) };
}
