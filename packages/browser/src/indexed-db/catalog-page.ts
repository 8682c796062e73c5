import type { Stamp } from '@ragtier/core';
import { hasNumbers, type StoredPage } from './schema.js';

/** The catalog no longer says what the store holds. */
export class DamageError extends Error {}

/** What erasure, expiry and eviction need to know of an entry. */
export interface Listing {
  readonly key: string;
  readonly size: number;
  readonly keepUntil: number;
  readonly stamp: Stamp;
  readonly tags: readonly number[];
  /** Read since eviction last passed over it. */
  hot: boolean;
}

export interface Page {
  readonly id: number;
  turn: number;
  listings: Listing[];
}

/** The numbers before a listing's tags: size, keepUntil, epoch, position, hot, and how many tags. */
const FIELDS = 6;

export const digestOf = (tags: readonly number[]): Uint16Array => new Uint16Array(tags);

export function encodePage({ id, turn, listings }: Page): StoredPage {
  const numbers = new Float64Array(listings.reduce((sum, { tags }) => sum + FIELDS + tags.length, 0));
  let at = 0;
  for (const { size, keepUntil, stamp, hot, tags } of listings) {
    numbers.set([size, keepUntil, stamp.epoch, stamp.position, Number(hot), tags.length], at);
    numbers.set(tags, at + FIELDS);
    at += FIELDS + tags.length;
  }
  const soonest = Math.min(...listings.map((listing) => listing.keepUntil));
  return { id, turn, soonest, keys: listings.map((listing) => listing.key).join(' '), numbers };
}

export function decodePage(stored: unknown): Page {
  const isWhole =
    hasNumbers<StoredPage>(stored, 'id', 'turn', 'soonest') &&
    typeof stored.keys === 'string' &&
    ArrayBuffer.isView(stored.numbers);
  if (!isWhole) throw new DamageError();
  const { id, turn, keys, numbers } = stored;
  let at = 0;
  const next = (): number => {
    if (at >= numbers.length) throw new DamageError();
    return numbers[at++] as number;
  };
  const listings = keys.split(' ').map((key) => {
    const [size, keepUntil, epoch, position, hot] = [next(), next(), next(), next(), next()];
    const tags: number[] = [];
    for (let left = next(); left > 0; left--) tags.push(next());
    return { key, size, keepUntil, stamp: { epoch, position }, tags, hot: hot === 1 };
  });
  if (at !== numbers.length) throw new DamageError();
  return { id, turn, listings };
}
