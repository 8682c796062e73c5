import { adaptive, type Clock, type PlacementPolicy, promoteAfter } from '@ragtier/core';
import {
  AT,
  DEFAULT_ENTRY_SETTINGS,
  Entry,
  encodeEntry,
  Guard,
  lifeOf,
  localHitCounter,
  type Platform,
  probationPlacement,
  Search,
  Stack,
  stampEntry,
  systemClock,
  UNTOUCHED,
  viewOf,
} from '@ragtier/core/backend';
import { DEFAULT_MEMORY_BYTES } from '../create-cache.js';
import { nodePlatform } from '../platform.js';
import { DEFAULT_PROBATION } from '../redis/option.js';
import { ModelTier } from './model-tier.js';
import type { Trace } from './trace.js';

/** A deployment: each host has its own memory and file, and all share one Redis. A tier of 0 bytes is left out. */
export interface Setup {
  readonly hosts: number;
  readonly memoryBytes: number;
  readonly redisBytes: number;
  readonly sqliteBytes: number;
  readonly ttl: number;
  readonly jitter: number;
  readonly probation: number;
  /** 0 for the default placement. */
  readonly promoteAfter: number;
}

export const DEFAULT_SETUP: Setup = {
  hosts: 1,
  memoryBytes: DEFAULT_MEMORY_BYTES,
  redisBytes: 2 ** 30,
  sqliteBytes: 2 ** 30,
  ttl: DEFAULT_ENTRY_SETTINGS.ttl,
  jitter: DEFAULT_ENTRY_SETTINGS.jitter,
  probation: DEFAULT_PROBATION,
  promoteAfter: 0,
};

export type TierName = 'memory' | 'redis' | 'sqlite';

export interface Outcome {
  readonly hits: Record<TierName, number>;
  readonly originCalls: number;
  /** Bytes of unexpired results. SQLite's are those of the fullest host. */
  readonly redisMeanBytes: number;
  readonly redisPeakBytes: number;
  readonly sqlitePeakBytes: number;
}

/** About what a row, its index entries and its last page add to a result in the file. */
const SQLITE_OVERHEAD = 2048;
/** How many times in a run the tiers are measured. */
const MEASUREMENTS = 100;

const settled = Promise.resolve();
const soon = (run: () => void) => void settled.then(run);
/** Nothing here waits for I/O, and no bytes can be damaged. */
const platform: Platform = { ...nodePlatform, crc32: () => 0, endOfTick: soon, nextTurn: soon };

const header = { loadedAt: 0, expiresAt: 0, keepUntil: 0, loadTime: 0 };
const blank = encodeEntry({ ...header, drops: [], outdates: [], documents: [], regions: [] }, null, platform);
stampEntry('', blank, { epoch: 1, position: 0 }, platform);

/** A header with no value. Its bytes stay in Node's shared pool, since a buffer for each would double a replay's garbage. */
class StandIn extends Entry {
  override ownBytes(): void {}

  override get drops(): number[] {
    return [];
  }
}

function entryFor(id: string, now: number, life: number): Entry {
  const bytes = Buffer.from(blank);
  const view = viewOf(bytes);
  view.setFloat64(AT.loadedAt, now, true);
  view.setFloat64(AT.expiresAt, now + life, true);
  view.setFloat64(AT.keepUntil, now + life, true);
  return new StandIn(id, bytes, platform, view);
}

/** A number in [0, 1) that depends on the request alone, so that two runs differ by their setups and not by luck. */
function luckOf(hash: number, time: number, salt: number): number {
  const mixed = Math.imul(hash ^ Math.imul(time ^ salt, 0x9e3779b1), 0x85ebca6b);
  const more = Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35);
  return ((more ^ (more >>> 16)) >>> 0) / 2 ** 32;
}

function deploy({ sizes, costs }: Trace, setup: Setup, clock: Clock) {
  const tier = (name: TierName, maxBytes: number, overhead: number, probation = 1) => {
    const sizeOf = (key: number) => (sizes[key] as number) + overhead;
    return maxBytes > 0
      ? [new ModelTier({ name, maxBytes, traits: { probation }, sizeOf, now: clock.now })]
      : [];
  };
  const report = (_: string, error: unknown) => {
    throw error;
  };
  const guard = new Guard('replay', Infinity, async () => {}, clock, { failed: report, recovered() {} });
  const placement: PlacementPolicy = setup.promoteAfter
    ? promoteAfter(setup.promoteAfter)
    : probationPlacement;
  const weigh = (entry: Entry) => costs[Number(entry.id)] as number;
  const memory = {
    maxBytes: setup.memoryBytes,
    maxEntries: Infinity,
    maxAge: Infinity,
    policy: adaptive(),
    weigh,
  };
  const redis = tier('redis', setup.redisBytes, 0, setup.probation);
  const hitCounter = redis.length > 0 ? localHitCounter(clock) : undefined;
  const files = Array.from({ length: setup.hosts }, () => tier('sqlite', setup.sqliteBytes, SQLITE_OVERHEAD));
  const shared = { frozen: false, placement, hitCounter, report, clock, platform };
  const stacks = files.map(
    (file) =>
      new Stack({
        ...shared,
        memory,
        tiers: [...redis, ...file],
        judge: () => UNTOUCHED,
        guardOf: () => guard,
      }),
  );
  return { stacks, redis: redis[0], files: files.flat() };
}

/** Plays a trace through the cache's own stack, one request at a time, with an origin that answers at once. */
export async function simulate(
  trace: Trace,
  setup: Setup,
  onProgress?: (done: number) => void,
): Promise<Outcome> {
  const { keys, times, hashes } = trace;
  let now = 0;
  const { stacks, redis, files } = deploy(trace, setup, { ...systemClock, now: () => now });
  const hits = { memory: 0, redis: 0, sqlite: 0 };
  const held = { redis: [0], sqlite: [0] };
  const stride = Math.ceil(keys.length / MEASUREMENTS);
  // By key, when its last copy anywhere expires. After that a walk down the tiers is wasted time.
  const lastExpiry = new Float64Array(hashes.length);
  let originCalls = 0;
  let sameInstant = 0;

  for (let index = 0; index < keys.length; index++) {
    // Log times may start anywhere, and the stack takes 0 for "never".
    const time = (times[index] as number) - (times[0] as number) + 1;
    sameInstant = time === now ? sameInstant + 1 : 0;
    now = time;
    const key = keys[index] as number;
    const id = String(key);
    const hash = hashes[key] as number;
    const stack = stacks[Math.floor(luckOf(hash, now, ~(sameInstant << 12)) * stacks.length)] as Stack;

    const entry = stack.inMemory(id, now, true);
    if (entry && now < entry.expiresAt) {
      hits.memory++;
      if (!entry.heated) stack.mover.hitInMemory(entry, now);
    } else {
      const search = new Search(id, id, true);
      if (now < (lastExpiry[key] as number)) await stack.searchBelow(search);
      if (search.fresh) {
        hits[search.source as TierName]++;
        if (setup.promoteAfter > 1) await stack.mover.settled();
      } else {
        originCalls++;
        const life = lifeOf(setup.ttl, setup.jitter, luckOf(hash, now, 0));
        lastExpiry[key] = Math.max(lastExpiry[key] as number, now + life);
        stack.mover.placeNew(id, entryFor(id, now, life), false);
      }
    }
    for (const level of stack.levels) {
      const writing = level.writes.drained();
      if (writing) await writing;
    }

    if ((index + 1) % stride > 0) continue;
    if (redis) held.redis.push((await redis.usage()).bytes);
    for (const file of files) held.sqlite.push((await file.usage()).bytes);
    onProgress?.(index / keys.length);
  }
  const sum = held.redis.reduce((total, bytes) => total + bytes);
  return {
    hits,
    originCalls,
    redisMeanBytes: Math.round(sum / Math.max(1, held.redis.length - 1)),
    redisPeakBytes: Math.max(...held.redis),
    sqlitePeakBytes: Math.max(...held.sqlite),
  };
}
