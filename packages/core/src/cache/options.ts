import type { ChangeLog } from '../changes/log.js';
import type { OriginLimits } from '../origin/limiter.js';
import type { Lock } from '../origin/lock.js';
import { type Clock, systemClock } from '../support/clock.js';
import {
  type Check,
  type Checked,
  checkOptions,
  countFrom,
  type Duration,
  duration,
  implementing,
  label,
  oneOf,
  positive,
  positiveDuration,
  refuse,
  type Size,
  sectionOrFalse,
  size,
} from '../support/options.js';
import type { EvictionPolicy } from '../tiers/eviction/policy.js';
import type { PlacementPolicy } from '../tiers/placement.js';
import type { Tier } from '../tiers/tier.js';
import { ENTRY_CHECKS, type EntryOptions } from './entry-options.js';

export interface OriginOptions {
  /** Loads at once. Default: 64. */
  concurrency?: number;
  /** Loads that may wait for a turn. Default: 10,000. */
  queue?: number;
  /** Loads a second. Default: no limit. */
  rate?: number;
  /** For a load, and for each wait before it. Default: `'30s'`. */
  timeout?: Duration;
}

export interface MemoryOptions {
  /** Default: 64 MB, or 8 MB in a browser. */
  maxBytes?: Size;
  maxEntries?: number;
  /** Longest that memory keeps a copy. */
  maxAge?: Duration;
  /** Default: `adaptive()`. */
  policy?: EvictionPolicy;
}

export interface CacheOptions extends EntryOptions {
  /** Separates caches that share a Redis, a folder or a web origin. */
  name: string;
  /** The embedding model or index version. Part of every key; changes reach every model's results. */
  model?: string;
  /** Longest that this instance may be behind a change, whatever fails. Default: `'30s'`. */
  maxChangeLag?: Duration;
  /** How long the origin may take to reflect a change. Default: `'5s'`. */
  indexLag?: Duration;
  /** Limits for each retriever, embedder and `byId`. Plain keys are queued only if this is given. */
  origin?: OriginOptions;
  memory?: MemoryOptions | false;
  /** `'frozen'`: callers share one deep-frozen value, the fastest hit. Default: `'copy'`. */
  values?: 'copy' | 'frozen';
  placement?: PlacementPolicy;
  /** The tiers below memory, fastest first; or a function from the built-in ones to them. */
  tiers?: readonly Tier[] | ((builtIn: readonly Tier[]) => readonly Tier[]);
  /** In place of the built-in one. */
  changeLog?: ChangeLog;
  /** In place of the built-in one. */
  lock?: Lock;
  clock?: Pick<Clock, 'now'> & Partial<Clock>;
}

export const DEFAULT_ORIGIN: OriginLimits = {
  concurrency: 64,
  queue: 10_000,
  rate: Number.POSITIVE_INFINITY,
  timeout: 30_000,
};

export const checkOrigin: Check<Partial<OriginLimits>> = (value, name) =>
  checkOptions(
    value,
    { concurrency: countFrom(1), queue: countFrom(0), rate: positive, timeout: positiveDuration },
    name,
  );

const tier = implementing<Tier>('get', 'set', 'erase', 'finishErasure', 'erasedThrough', 'usage', 'close');

const tierList: Check<Tier[]> = (value, name) => {
  if (!Array.isArray(value) || value.length > 16) refuse(name, 'a list of up to 16 tiers', value);
  const names = new Set(['memory', 'origin']);
  for (const item of value) {
    const tierName = label(tier(item, `Each of ${name}`).name, "A tier's name");
    if (names.has(tierName)) refuse("A tier's name", "its own, and neither 'memory' nor 'origin'", tierName);
    names.add(tierName);
  }
  return value;
};

const tiers: Check<(builtIn: readonly Tier[]) => Tier[]> = (value, name) => (builtIn) =>
  tierList(typeof value === 'function' ? value(builtIn) : value, name);

const clock: Check<Clock> = (value, name) => {
  const given: NonNullable<CacheOptions['clock']> = implementing<Clock>('now')(value, name);
  return {
    now: () => given.now(),
    random: given.random?.bind(given) ?? systemClock.random,
    setTimer: given.setTimer?.bind(given) ?? systemClock.setTimer,
  };
};

export const CACHE_CHECKS = {
  name: label,
  model: label,
  maxChangeLag: duration,
  indexLag: ((value, name) =>
    Number.isFinite(duration(value, name))
      ? duration(value, name)
      : refuse(name, 'finite', value)) as Check<number>,
  origin: checkOrigin,
  memory: sectionOrFalse({
    maxBytes: size,
    maxEntries: countFrom(1),
    maxAge: positiveDuration,
    policy: implementing<EvictionPolicy>('create'),
  }),
  values: oneOf('copy', 'frozen'),
  placement: implementing<PlacementPolicy>('onLoad', 'onHit', 'onEvict'),
  tiers,
  changeLog: implementing<ChangeLog>('append', 'read', 'watch', 'close'),
  lock: implementing<Lock>('acquire', 'release', 'watch', 'close'),
  clock,
  ...ENTRY_CHECKS,
};

export type CheckedCacheOptions = Checked<typeof CACHE_CHECKS>;
