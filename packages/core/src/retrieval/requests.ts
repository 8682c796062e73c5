import { ENTRY_CHECKS } from '../cache/entry-options.js';
import { checkOrigin, type OriginOptions } from '../cache/options.js';
import { ignore } from '../support/async.js';
import { RefusedError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { type Check, label, refuse, withinLimit } from '../support/options.js';

/** What retrievers, embedders and `byId` all take besides entry options. */
export interface SourceOptions {
  /** Part of every key: change it with the reranker or the result's shape. */
  version?: string | number;
  /** In place of the cache's limits. */
  origin?: OriginOptions;
}

const version: Check<string> = (value, name) => label(Number.isFinite(value) ? String(value) : value, name);

export const SOURCE_CHECKS = { version, origin: checkOrigin, ...ENTRY_CHECKS };

export function checkText(value: unknown, name: string): string {
  if (typeof value !== 'string') refuse(name, 'a string', value);
  withinLimit(name, value.length, limits.keyLength, 'characters');
  return value;
}

/** `validate` may return a verdict, or return nothing and throw its own error. */
export function obey(verdict: unknown, name: string): void {
  if (verdict instanceof Promise) {
    verdict.catch(ignore);
    refuse("validate's answer", 'given at once, as true or false', verdict);
  }
  if (verdict !== undefined && !verdict)
    throw new RefusedError(`The validate option of ${JSON.stringify(name)} refused the request.`);
}
