import { fingerprint } from '../entry/fingerprint.js';
import { digest } from '../entry/keys.js';
import { type CheckedScope, scopeParts, scopePartText } from '../entry/scope.js';
import type { Platform } from '../support/platform.js';
import type { Change } from './change.js';

/*
 * Changes and entries meet through *subjects*: numbers that stand for a document, or for one kind of event in
 * one scope. A change names the subjects that it drops and outdates, whatever anyone's strategy; an entry
 * lists those it depends on. Stored entries hold these numbers, so they never change.
 */

export type Strategy = 'hybrid' | 'active' | 'versioned' | 'ttl';

export interface Subjects {
  readonly drops: readonly number[];
  readonly outdates: readonly number[];
}

const ROOT = 100;
const ANY_DOCUMENT = 200;

// Families of subjects. Each takes two numbers, for "this scope or below" and "exactly this scope".
const CLEARED = 1;
const ADDED = 3;
const ADDED_OR_UPDATED = 5;
const UPDATED_OR_REMOVED = 7;

/** The families that reach a search result or an empty one, besides the documents it cites. */
const STRATEGIES: Record<Strategy, { cites: boolean; outdatedBy?: number; droppedBy?: number }> = {
  hybrid: { cites: true, outdatedBy: ADDED_OR_UPDATED },
  active: { cites: true, outdatedBy: ADDED },
  versioned: { cites: true, outdatedBy: ADDED, droppedBy: UPDATED_OR_REMOVED },
  ttl: { cites: false },
};

/** A fingerprint for each level of the scope, outermost first. SHA-256 keeps one tenant from forging another's. */
export function scopePath(scope: CheckedScope, platform: Platform): number[] {
  let text = '';
  return scopeParts(scope).map((part) => {
    text += scopePartText(part);
    return fingerprint(digest(platform, text));
  });
}

const within = (family: number, level = ROOT) => Math.abs(level - family);
const exactly = (family: number, level = ROOT) => Math.abs(level - family - 1);

/** An entry hears of changes in its scope and above it (`within`), and below it (`exactly`). */
const heardBy = (family: number, path: readonly number[]) => [
  within(family),
  ...path.map((level) => within(family, level)),
  exactly(family, path.at(-1)),
];

const toldBy = (family: number, path: readonly number[]) => [
  within(family, path.at(-1)),
  ...[ROOT, ...path].slice(0, -1).map((level) => exactly(family, level)),
];

export interface ResultTraits {
  readonly strategy: Strategy;
  readonly path: readonly number[];
  /** `undefined` if it may have come from any document. */
  readonly documents: readonly string[] | undefined;
  /** Whether a document that it does not cite could change it: true of searches and of empty results. */
  readonly openEnded: boolean;
}

export function subjectsOfResult({ strategy, path, documents, openEnded }: ResultTraits): Subjects {
  const { cites, outdatedBy, droppedBy } = STRATEGIES[strategy];
  const drops = path.map((level) => within(CLEARED, level));
  const dropsWithAll = openEnded && droppedBy !== undefined;
  if (dropsWithAll) drops.push(...heardBy(droppedBy, path));
  // Every change reaches an unscoped versioned result, so it needs no index of its documents.
  if (cites && !(dropsWithAll && path.length === 0)) {
    if (documents) for (const id of documents) drops.push(fingerprint(id));
    else drops.push(ANY_DOCUMENT);
  }
  return { drops, outdates: openEnded && outdatedBy ? heardBy(outdatedBy, path) : [] };
}

/** Changes to a key, and to everything, have no subjects: the mirror keeps those apart. */
export function subjectsOfChange({ kind, documents = [], scope = [] }: Change): Subjects {
  const edited = () => [...documents, ANY_DOCUMENT, ...toldBy(UPDATED_OR_REMOVED, scope)];
  switch (kind) {
    case 'added':
      return { drops: [], outdates: [...toldBy(ADDED, scope), ...toldBy(ADDED_OR_UPDATED, scope)] };
    case 'updated':
      return { drops: edited(), outdates: toldBy(ADDED_OR_UPDATED, scope) };
    case 'removed':
      return { drops: edited(), outdates: [] };
    default:
      return {
        drops: kind === 'clear' && scope.length > 0 ? [within(CLEARED, scope.at(-1))] : [],
        outdates: [],
      };
  }
}

export const clearsEverything = (change: Change): boolean => change.kind === 'clear' && !change.scope?.length;
