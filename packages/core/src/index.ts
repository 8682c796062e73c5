export type { DocumentId, EntryOptions } from './cache/entry-options.js';
export type { CacheEvents } from './cache/events.js';
export type { CacheOptions, MemoryOptions, OriginOptions } from './cache/options.js';
export type { Lookup } from './cache/reader.js';
export type { LoadContext } from './cache/request.js';
export type { CacheStats, ReadStats, TierStats } from './cache/stats.js';
export type { DocumentChangeOptions } from './cache/writer.js';
export type { ChangeLog, LogPage } from './changes/log.js';
export { memoryChangeLog } from './changes/memory-log.js';
export type { Strategy } from './changes/subjects.js';
export { type Cache, createCache } from './create-cache.js';
export type { Scope } from './entry/scope.js';
export { precedes, readStamp, type Stamp } from './entry/stamp.js';
export type { Vector } from './entry/vectors.js';
export { type ChangeFeed, type ChangeFeedOptions, changeFeed, type FeedGrant } from './feed/change-feed.js';
export type { Grant, Lock } from './origin/lock.js';
export type { ById, ByIdOptions } from './retrieval/by-id.js';
export type { Embedder, EmbedderOptions, EmbedOptions } from './retrieval/embedder.js';
export type { EmbedContext, EmbedMany } from './retrieval/embedding-batches.js';
export type { Retriever, RetrieverOptions } from './retrieval/retriever.js';
export type { SimilarOptions } from './retrieval/similar/options.js';
export type { SimilarStats } from './retrieval/similar/questions.js';
export type { VectorHit } from './retrieval/vector-hits.js';
export type {
  VectorRetriever,
  VectorRetrieverOptions,
  VectorSearchContext,
} from './retrieval/vector-retriever.js';
export type { WarmOptions, WarmProgress, WarmReport } from './retrieval/warm.js';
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
export { type MemoryTierOptions, memoryTier } from './tiers/memory-tier.js';
export { type PlacementPolicy, promoteAfter, type Stay, type TierPlace } from './tiers/placement.js';
export type { MissReason } from './tiers/search.js';
export type { Erasure, HitCounter, Tier, TierRecord, TierTraits, TierUsage } from './tiers/tier.js';
export { vectorRetriever } from './vector-retriever.js';
