import { fingerprint } from '../entry/fingerprint.js';
import { fromBase64, toBase64 } from '../support/platform.js';

export type DocumentChangeKind = 'added' | 'updated' | 'removed';
export type ChangeKind = DocumentChangeKind | 'set' | 'delete' | 'expireAll' | 'clear';

/** One fact in the log. It holds no key, scope or document id in clear. */
export interface Change {
  readonly kind: ChangeKind;
  /** By the clock of the instance that made it. Never used for ordering. */
  readonly at: number;
  /** The digest of the key, for `set` and `delete`. */
  readonly key?: string;
  /** Fingerprints of the document ids. */
  readonly documents?: readonly number[];
  /** From `scopePath`; without it, the change is not narrowed. */
  readonly scope?: readonly number[];
  /** Unit vectors of everything that the change puts into the index, and the mark of their model. */
  readonly vectors?: readonly Float32Array[];
  readonly model?: string;
  /**
   * How long the origin may lag behind this change, if longer than `indexLag`. A `clear` has no such window
   * unless it has this, as one that stands in for unknown changes must.
   */
  readonly lag?: number;
}

/** Stands in for changes that could have said anything, and that the origin may not reflect yet. */
export const unknownChange = (at: number): Change => ({ kind: 'clear', at, lag: 0 });

/*
 * A record, version 1: "1", a checksum in base 36, then the change as JSON with its vectors in base64.
 * A changed digit in a fingerprint would otherwise turn into a change that never takes effect.
 */
const frame = (json: string) => `1${fingerprint(json).toString(36)}${json}`;

export function encodeChange(change: Change): string {
  const vectors = change.vectors?.map((vector) => toBase64(new Uint8Array(vector.buffer)));
  return frame(JSON.stringify(vectors ? { ...change, vectors } : change));
}

/** A record that is damaged, or from a later version, could have said anything: it counts as `clear`. */
export function decodeChange(record: string): Change {
  const json = record.slice(record.indexOf('{'));
  if (frame(json) !== record) return unknownChange(0);
  const change = JSON.parse(json);
  if (change.vectors)
    change.vectors = change.vectors.map((text: string) => new Float32Array(fromBase64(text).buffer));
  return change;
}
