import { Changes } from '../changes/changes.js';
import type { ChangeLog } from '../changes/log.js';
import { memoryChangeLog } from '../changes/memory-log.js';
import { Ids } from '../entry/keys.js';
import { Leases } from '../origin/leases.js';
import { Limiter, type OriginLimits } from '../origin/limiter.js';
import { type Clock, systemClock } from '../support/clock.js';
import { ClosedError, TimeoutError } from '../support/errors.js';
import { Guard } from '../support/guard.js';
import { type Checked, type Checks, checkOptions, label } from '../support/options.js';
import type { Platform } from '../support/platform.js';
import { adaptive } from '../tiers/eviction/adaptive.js';
import { probationPlacement } from '../tiers/placement.js';
import { Stack } from '../tiers/stack.js';
import type { Tier } from '../tiers/tier.js';
import { DEFAULT_ENTRY_SETTINGS, type EntrySettings, withEntryOptions } from './entry-options.js';
import { Eraser } from './eraser.js';
import { Events } from './events.js';
import { CACHE_CHECKS, type CheckedCacheOptions, DEFAULT_ORIGIN } from './options.js';
import { Reader } from './reader.js';
import { Refresher } from './refresher.js';
import type { Source, SourceKind } from './request.js';
import { Results } from './results.js';
import type { Runtime } from './runtime.js';
import { SharedLoads } from './shared-loads.js';
import { Counters } from './stats.js';
import { Writer } from './writer.js';

const FLUSH_DEADLINE_MS = 30_000;
const CLOSE_DEADLINE_MS = 5000;
const NO_LIMIT = Number.POSITIVE_INFINITY;

/** Puts one cache's parts together, and takes them apart again. */
export class Engine {
  readonly defaults: EntrySettings;
  /** The cache-wide `ttl`, if the user set one. */
  readonly givenTtl: number | undefined;
  readonly maxChangeLag: number;
  readonly indexLag: number;
  readonly clock: Clock;
  readonly platform: Platform;
  readonly events: Events;
  readonly changes: Changes;
  readonly stack: Stack;
  readonly reader: Reader;
  readonly writer: Writer;
  readonly results: Results;
  readonly ids: Ids;
  readonly sources = new Map<string, Source>();
  readonly guards = new Map<string, Guard>();
  /** Run when the cache closes. */
  readonly closers = new Set<() => void>();
  /** Run whenever dropped results are erased from memory. */
  readonly sweeps = new Set<() => Promise<void>>();
  readonly #origin: Partial<OriginLimits> | undefined;
  readonly #refresher: Refresher;
  readonly #eraser: Eraser;
  readonly #leases: Leases | undefined;
  readonly #stores: ReadonlySet<{ close(): Promise<void> }>;
  #closing: Promise<void> | undefined;

  constructor(input: unknown, runtime: Runtime<Checks>) {
    const options: CheckedCacheOptions & Checked<Checks> = checkOptions(input, {
      ...CACHE_CHECKS,
      ...runtime.options,
    });
    const name = label(options.name, 'name');
    const { clock = systemClock, maxChangeLag = 30_000, indexLag = 5000, memory = {} } = options;
    const { platform } = runtime;
    const events = new Events(name);
    const { report } = events;
    const backends = runtime.open(options, { name, clock, maxChangeLag, report });
    const tiers = options.tiers?.(backends.tiers) ?? backends.tiers;
    const sharedLog = options.changeLog ?? backends.changeLog;
    const log = sharedLog ?? memoryChangeLog();
    const lock = options.lock ?? backends.lock;
    this.#stores = new Set([
      ...backends.tiers,
      ...tiers,
      log,
      backends.changeLog ?? log,
      lock ?? log,
      backends.lock ?? log,
    ]);
    this.defaults = withEntryOptions(DEFAULT_ENTRY_SETTINGS, options);
    this.givenTtl = options.ttl;
    this.#origin = options.origin;
    this.maxChangeLag = maxChangeLag;
    this.indexLag = indexLag;
    this.clock = clock;
    this.platform = platform;
    this.events = events;

    const guardOf = (store: string) =>
      this.#guardOf(store, [...tiers, ...backends.tiers], log, () => lock?.release([]));
    const ids = new Ids(platform, name, options.model);
    const { modelMark } = ids;
    const changes = new Changes(log, sharedLog && guardOf(log.name), {
      maxChangeLag,
      indexLag,
      modelMark,
      clock,
      platform,
    });
    const stack = new Stack({
      memory: memory && {
        maxBytes: runtime.memoryBytes,
        maxEntries: NO_LIMIT,
        maxAge: NO_LIMIT,
        policy: adaptive(),
        ...memory,
      },
      frozen: options.values === 'frozen',
      tiers,
      placement: options.placement ?? probationPlacement,
      hitCounter: backends.hitCounter,
      judge: (entry) => changes.judge(entry),
      guardOf,
      report,
      clock,
      platform,
    });
    const leases = lock && new Leases(lock, guardOf(lock.name), platform);
    const results = new Results(changes, clock, platform);
    const loads = new SharedLoads({ stack, changes, results, leases, events, clock });
    const refresher = new Refresher(loads, events, clock);
    this.reader = new Reader({
      stack,
      changes,
      loads,
      refresher,
      events,
      ids,
      clock,
      checkUsable: this.#checkUsable,
    });
    this.writer = new Writer({ stack, changes, results, ids, clock, platform, checkOpen: this.checkOpen });
    this.#eraser = new Eraser({ sweeps: this.sweeps, stack, changes, modelMark, clock, platform });
    this.#refresher = refresher;
    this.#leases = leases;
    this.changes = changes;
    this.stack = stack;
    this.results = results;
    this.ids = ids;
    changes.subscribe((notice) => {
      if (notice.type === 'logged') events.emit('change', { kind: notice.change.kind });
      else if (notice.type === 'lost') events.emit('change', { kind: 'reset' });
    });
  }

  /** Retrievers of one name share their limits and counts, so making one for each request is harmless. */
  source(kind: SourceKind, name: string | undefined, origin?: Partial<OriginLimits>): Source {
    const key = `${kind}:${name}`;
    let source = this.sources.get(key);
    if (!source) {
      const unqueued = kind === 'plain' && !this.#origin && { concurrency: NO_LIMIT };
      const limiter = new Limiter({ ...DEFAULT_ORIGIN, ...this.#origin, ...unqueued, ...origin }, this.clock);
      source = { kind, name, limiter, counters: new Counters() };
      this.sources.set(key, source);
    }
    return source;
  }

  get isClosed(): boolean {
    return this.#closing !== undefined;
  }

  readonly checkOpen = (): void => {
    if (this.#closing) throw new ClosedError('The cache is closed.');
  };

  flush(): Promise<void> {
    return this.#closing ?? within(FLUSH_DEADLINE_MS, this.#finishWork());
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  readonly #checkUsable = (): void => {
    this.checkOpen();
    for (const { misconfigured } of this.guards.values()) if (misconfigured) throw misconfigured;
  };

  async #finishWork(): Promise<void> {
    const { follower, publisher } = this.changes;
    await publisher.send();
    // Changes have had their full time. What is left can be done by the next instance.
    if (this.#closing) for (const guard of this.guards.values()) guard.hurry();
    await follower.catchUp();
    // Erasure does not wait for a slow origin.
    await Promise.all([this.#eraser.run(), this.#refresher.flush()]);
    await this.stack.mover.settled();
    await this.stack.written();
    await this.#leases?.released();
  }

  async #close(): Promise<void> {
    const report = (error: unknown) => this.events.report('close', error);
    for (const closer of this.closers) closer();
    this.stack.memory?.entries.clear();
    // A cache that was never used opens nothing now.
    if (this.changes.follower.hasStarted || this.changes.publisher.backlog > 0) {
      await within(CLOSE_DEADLINE_MS, this.#finishWork()).catch(report);
    }
    this.#refresher.close();
    this.#eraser.close();
    this.changes.close();
    this.stack.memory?.entries.clear();
    await this.#leases?.releaseAll();
    for (const guard of this.guards.values()) guard.close();
    await within(CLOSE_DEADLINE_MS, Promise.all(Array.from(this.#stores, (store) => store.close()))).catch(
      report,
    );
  }

  #guardOf(name: string, tiers: readonly Tier[], log: ChangeLog, probeLock: () => unknown): Guard {
    let guard = this.guards.get(name);
    if (!guard) {
      const tier = tiers.find((candidate) => candidate.name === name);
      const probe = async () =>
        tier ? tier.get(['probe']) : name === log.name ? log.read(this.changes.follower.place) : probeLock();
      const recovered = (source: string) => {
        void this.changes.follower.catchUp();
        this.events.emit('recovered', { source });
      };
      guard = new Guard(name, tier?.traits?.timeout ?? 1000, probe, this.clock, {
        failed: this.events.report,
        recovered,
      });
      this.guards.set(name, guard);
    }
    return guard;
  }
}

function within(deadline: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    const late = () => reject(new TimeoutError(`Background work was not finished within ${deadline} ms.`));
    work.then(() => resolve(), reject).finally(systemClock.setTimer(late, deadline));
  });
}
