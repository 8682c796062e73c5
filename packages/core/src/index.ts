export type { ChangeLog, LogPage } from './changes/log.js';
export { precedes, readStamp, type Stamp } from './entry/stamp.js';
export type { Lock } from './origin/lock.js';
export type { Clock } from './support/clock.js';
export {
  ArgumentError,
  ChangeNotLoggedError,
  ClosedError,
  ConfigurationError,
  type ErrorCode,
  OverloadError,
  RagtierError,
  RefusedError,
  TimeoutError,
  UnavailableError,
  UnstorableError,
} from './support/errors.js';
export { limits } from './support/limits.js';
export type { Duration, Size } from './support/options.js';
export { adaptive } from './tiers/eviction/adaptive.js';
export { lfu } from './tiers/eviction/lfu.js';
export { lru } from './tiers/eviction/lru.js';
export type { Capacity, EvictionPolicy, Evictor } from './tiers/eviction/policy.js';
export type { Erasure, HitCounter, Tier, TierRecord, TierTraits, TierUsage } from './tiers/tier.js';
