import { precedes, type Stamp } from '../entry/stamp.js';
import { type Clock, systemClock } from '../support/clock.js';
import { type Size, size } from '../support/options.js';
import { BoundedMap } from './bounded-map.js';
import { adaptive } from './eviction/adaptive.js';
import type { EvictionPolicy } from './eviction/policy.js';
import type { Tier, TierRecord, TierTraits } from './tier.js';

export interface MemoryTierOptions {
  readonly name?: string;
  readonly maxBytes?: Size;
  readonly policy?: EvictionPolicy;
  readonly traits?: TierTraits;
  readonly clock?: Pick<Clock, 'now'>;
}

/**
 * The memory tier's store behind the `Tier` interface, for hand-built stacks and tests. Caches in one process
 * may share it, so closing it drops nothing.
 */
export function memoryTier(options: MemoryTierOptions = {}): Tier {
  const {
    name = 'memoryTier',
    maxBytes = '64MB',
    policy = adaptive(),
    traits,
    clock = systemClock,
  } = options;
  const capacity = { maxBytes: size(maxBytes, 'maxBytes'), maxEntries: Number.POSITIVE_INFINITY };
  const records = new BoundedMap<TierRecord>(capacity, policy);
  let erasedThrough: Stamp | undefined;

  function dropWhere(covered: (record: TierRecord) => boolean): void {
    for (const { key, value } of records.entries()) if (covered(value)) records.delete(key);
  }

  return {
    name,
    traits,
    get: async (keys) =>
      keys.map((key) => {
        const record = records.get(key);
        if (record && record.keepUntil > clock.now()) return record.bytes;
        records.delete(key);
        return undefined;
      }),
    async set(added) {
      for (const record of added) {
        records.set(record.key, { ...record, bytes: new Uint8Array(record.bytes) }, record.bytes.length);
      }
    },
    async erase(erasure) {
      const isOlder = (record?: TierRecord) => record !== undefined && precedes(record.stamp, erasure.before);
      if (erasure.by === 'key') {
        for (const key of erasure.keys) if (isOlder(records.peek(key))) records.delete(key);
      } else {
        const tags = erasure.by === 'tag' ? new Set(erasure.tags) : undefined;
        dropWhere((record) => isOlder(record) && (!tags || record.tags.some((tag) => tags.has(tag))));
      }
      return undefined;
    },
    async finishErasure(through) {
      erasedThrough = through;
    },
    erasedThrough: async () => erasedThrough,
    async usage() {
      dropWhere((record) => record.keepUntil <= clock.now());
      return { entries: records.size, bytes: records.bytes };
    },
    close: async () => {},
  };
}
