import type { Platform } from '../support/platform.js';
import { fingerprint } from './fingerprint.js';
import type { CheckedScope } from './scope.js';

/*
 * A result has two keys. Memory and loads in flight use its *key*, which is plain text, so a hit hashes
 * nothing. Lower tiers use its *id*: the SHA-256 of the key, then a mark of the model.
 */

const MARK = '\0';
const DIGEST_LENGTH = 43;

/** What all keys of one retriever, embedder or `byId` start with. */
export const keyPrefix = (kind: string, name: string, version = ''): string =>
  MARK + JSON.stringify([kind, name, version]);

export const PLAIN_PREFIX = `${MARK}=`;

export function keyOf(prefix: string, scope: CheckedScope, text: string): string {
  // The commonest key is the caller's own string, whose hash the engine has already worked out.
  if (prefix === PLAIN_PREFIX && scope.text === '' && text.charCodeAt(0) !== 0) return text;
  return `${prefix}${scope.text}|${text}`;
}

/** The model stays out of the digest, so that a change to a key reaches every model's result. */
export const digestOf = (id: string): string => id.slice(0, DIGEST_LENGTH);

export const keySubject = (id: string): number => fingerprint(digestOf(id));

/** UTF-8 turns every lone surrogate into the same character; JSON escapes them apart. */
export const digest = (platform: Platform, text: string): string => platform.sha256(JSON.stringify(text));

export class Ids {
  /** Empty, or a dot and 16 characters. */
  readonly modelMark: string;
  readonly #salt: string;

  constructor(
    private readonly platform: Platform,
    name: string,
    model: string | undefined,
  ) {
    this.#salt = JSON.stringify(name);
    this.modelMark = model === undefined ? '' : `.${digest(platform, model).slice(0, 16)}`;
  }

  of(key: string): string {
    return this.platform.sha256(this.#salt + JSON.stringify(key)) + this.modelMark;
  }
}
