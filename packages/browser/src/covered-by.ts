import { type Erasure, precedes, type TierRecord } from '@ragtier/core';

export type Coverage = (record: Pick<TierRecord, 'key' | 'stamp' | 'tags'>) => boolean;

/** Gives the test of whether an erasure takes a record. */
export function coveredBy(erasure: Erasure): Coverage {
  const isOlder: Coverage = (record) => precedes(record.stamp, erasure.before);
  if (erasure.by === 'all') return isOlder;
  const named = new Set<string | number>(erasure.by === 'key' ? erasure.keys : erasure.tags);
  if (erasure.by === 'key') return (record) => named.has(record.key) && isOlder(record);
  return (record) => record.tags.some((tag) => named.has(tag)) && isOlder(record);
}
