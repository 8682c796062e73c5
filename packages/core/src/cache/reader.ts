import type { Changes } from '../changes/changes.js';
import { type Entry, UNTOUCHED } from '../entry/entry.js';
import type { Ids } from '../entry/keys.js';
import { Job } from '../origin/job.js';
import { unlessAborted } from '../support/async.js';
import type { Clock } from '../support/clock.js';
import { type MissReason, Search } from '../tiers/search.js';
import type { Stack } from '../tiers/stack.js';
import type { EntrySettings } from './entry-options.js';
import type { Events } from './events.js';
import type { Landing } from './loader.js';
import type { Refresher } from './refresher.js';
import type { Question, Request, Source } from './request.js';
import type { SharedLoads } from './shared-loads.js';
import { count } from './stats.js';

/** A read, explained. */
export interface Lookup<Value> {
  readonly value: Value;
  /** `'origin'`, or the tier that answered: `'memory'`, `'redis'`, `'sqlite'`, `'sqlJs'` or `'indexedDB'`. */
  readonly source: string;
  readonly stale: boolean;
  /** Set if the value was made from a similar question's result. If that was done just now, `source` is `'similar'`. */
  readonly similar?: true;
  readonly loadedAt: number;
  readonly expiresAt: number;
  /** `undefined` if it cites every document. */
  readonly documents: readonly string[] | undefined;
  /** Why there was no fresh result; `undefined` if there was one. */
  readonly reason: MissReason | undefined;
}

export interface ReaderParts {
  readonly stack: Stack;
  readonly changes: Changes;
  readonly loads: SharedLoads;
  readonly refresher: Refresher;
  readonly events: Events;
  readonly ids: Ids;
  readonly clock: Clock;
  /** Throws if the cache is closed, or its storage has refused its configuration. */
  checkUsable(): void;
}

const always = () => true;

/** The path of a read: memory, then the lower tiers, then a stale value or the origin. */
export class Reader {
  constructor(private readonly parts: ReaderParts) {}

  /** The fast path, which neither hashes nor awaits: a fresh entry in memory that needs nothing else done. */
  fromMemory(
    source: Source,
    key: string,
    query: string,
    settings: EntrySettings,
    explain: boolean,
  ): Promise<unknown> | undefined {
    const { stack, changes, clock } = this.parts;
    if (!stack.memory) return undefined;
    const now = clock.now();
    const entry = stack.inMemory(key, now, true);
    if (entry === undefined || now >= entry.expiresAt || changes.judge(entry) !== UNTOUCHED) return undefined;
    if (!changes.follower.isCurrent(now) && !changes.trustsOwn(entry, now)) return undefined;
    if (settings.refreshAhead > 0 && isDue(entry, settings, now) && !this.parts.refresher.has(key))
      return undefined;
    this.#countHit(source, query, entry, 'memory', false);
    return Promise.resolve(explain ? this.#explain(entry, 'memory', false, undefined) : stack.valueOf(entry));
  }

  /** The value, or with `explain` the `Lookup`. */
  read(request: Request, explain: boolean): Promise<unknown> {
    return unlessAborted(this.#read(request, explain), request.settings.signal);
  }

  /** The fresh value, with no load. */
  async get(question: Question): Promise<unknown> {
    const { entry, source, fresh, reason } = await unlessAborted(
      this.search(question, true),
      question.settings.signal,
    );
    if (!entry || !fresh) return this.countMiss(question, reason);
    this.#countHit(question.source, question.query, entry, source, false);
    return this.parts.stack.valueOf(entry);
  }

  /** What a read would be given at once. It loads nothing, moves nothing and counts nothing. */
  async peek(question: Question): Promise<Lookup<unknown> | undefined> {
    const { entry, source, fresh, reason } = await unlessAborted(
      this.search(question, false),
      question.settings.signal,
    );
    if (!entry || !(fresh || this.#mayBeStale(entry, question.settings, 'staleWhileRevalidate')))
      return undefined;
    return this.#explain(entry, source, !fresh, fresh ? undefined : reason);
  }

  async search({ key, settings }: Question, heats: boolean, staleWillDo = false): Promise<Search> {
    const { stack, changes, clock, ids } = this.parts;
    this.parts.checkUsable();
    const search = new Search(key, ids.of(key), heats);
    const now = clock.now();
    search.confirmed = changes.follower.isCurrent(now) || (await changes.follower.confirm());
    if (
      stack.searchHere(search, search.confirmed ? always : (entry) => changes.trustsOwn(entry, clock.now()))
    )
      return search;
    if (staleWillDo && search.entry && this.#mayBeStale(search.entry, settings, 'staleWhileRevalidate'))
      return search;
    if (!search.confirmed) search.miss('unconfirmed');
    else if (stack.levels.length > 0) {
      await stack.searchBelow(search);
      if (search.fresh) return search;
      const epoch = search.droppedEpoch;
      if (changes.isNewEpoch(epoch) && (await changes.learnEpoch(epoch))) await stack.searchBelow(search);
    }
    this.parts.checkUsable();
    return search;
  }

  /** Finishes a read whose search is done. */
  async answer(request: Request, search: Search, explain: boolean): Promise<unknown> {
    const { entry, source, reason } = search;
    const { settings } = request;
    if (entry && search.fresh) return this.#serve(request, search, explain);
    if (entry && !request.warm && this.#mayBeStale(entry, settings, 'staleWhileRevalidate')) {
      this.parts.refresher.schedule(request, entry, this.parts.changes.judge(entry) < entry.expiresAt);
      return this.#serve(request, search, explain);
    }
    if (settings.signal?.aborted) throw settings.signal.reason;
    this.countMiss(request, reason);
    try {
      const landing = await this.parts.loads.load(request, search.id, search.confirmed);
      if (landing.entry) request.served?.(landing.entry);
      return this.#present(landing, reason, explain);
    } catch (error) {
      // Judged now, not before the load: its document may have been removed in the meantime.
      if (
        !entry ||
        request.warm ||
        settings.signal?.aborted ||
        !this.#mayBeStale(entry, settings, 'staleIfError')
      )
        throw error;
      request.source.counters.staleHits++;
      request.served?.(entry);
      return explain ? this.#explain(entry, source, true, reason) : this.parts.stack.valueOf(entry);
    }
  }

  countMiss({ source, query }: Pick<Question, 'source' | 'query'>, reason: MissReason): void {
    const { events } = this.parts;
    count(source.counters.misses, reason);
    if (events.listeners.miss.length > 0) events.emit('miss', { name: source.name, query, reason });
  }

  async #read(request: Request, explain: boolean): Promise<unknown> {
    const search = await this.search(request, true, true);
    return search.fresh ? this.#serve(request, search, explain) : await this.answer(request, search, explain);
  }

  #serve(request: Request, { entry: found, source, fresh, reason }: Search, explain: boolean): unknown {
    const { stack, refresher, clock } = this.parts;
    const entry = found as Entry;
    const { settings } = request;
    if (fresh && settings.refreshAhead > 0 && isDue(entry, settings, clock.now()))
      refresher.schedule(request, entry, false);
    this.#countHit(request.source, request.query, entry, source, !fresh);
    request.served?.(entry);
    return explain ? this.#explain(entry, source, !fresh, fresh ? undefined : reason) : stack.valueOf(entry);
  }

  #present({ entry, source, value, callers }: Landing, reason: MissReason, explain: boolean): unknown {
    if (entry) return explain ? this.#explain(entry, source, false, reason) : this.parts.stack.valueOf(entry);
    const own = callers > 1 ? copyIfPossible(value) : value;
    const now = this.parts.clock.now();
    return explain
      ? { value: own, source, stale: false, loadedAt: now, expiresAt: now, documents: undefined, reason }
      : own;
  }

  #explain(entry: Entry, source: string, stale: boolean, reason: MissReason | undefined): Lookup<unknown> {
    const { loadedAt, documents } = entry;
    const expiresAt = stale ? this.#staleSince(entry) : entry.expiresAt;
    const value = this.parts.stack.valueOf(entry);
    const lookup = { value, source, stale, loadedAt, expiresAt, documents, reason };
    return entry.similar ? { ...lookup, similar: true } : lookup;
  }

  #staleSince(entry: Entry): number {
    return Math.min(entry.expiresAt, this.parts.changes.judge(entry));
  }

  #mayBeStale(
    entry: Entry,
    settings: EntrySettings,
    option: 'staleWhileRevalidate' | 'staleIfError',
  ): boolean {
    // 1. a loader is given a stale answer; 2. it builds its result from it; 3. that is stored as fresh.
    if (settings[option] === 0 || Job.of(settings.signal)) return false;
    return this.parts.clock.now() < Math.min(this.#staleSince(entry) + settings[option], entry.keepUntil);
  }

  #countHit({ name, counters }: Source, query: string, entry: Entry, tier: string, stale: boolean): void {
    const { events, stack, clock } = this.parts;
    if (tier !== 'memory') count(counters.lowerHits, tier);
    else {
      counters.memoryHits++;
      if (!entry.heated && !stale) stack.mover.hitInMemory(entry, clock.now());
    }
    if (stale) counters.staleHits++;
    if (entry.similar) counters.similarHits++;
    counters.originTimeSaved += entry.loadTime;
    if (events.listeners.hit.length > 0)
      events.emit('hit', { name, query, source: tier, stale, timeSaved: entry.loadTime });
  }
}

/** Never in the first half of its life, or a short-lived entry would be refreshed on every hit. */
const isDue = (entry: Entry, { refreshAhead }: EntrySettings, now: number) =>
  entry.expiresAt - now <= Math.min(refreshAhead, (entry.expiresAt - entry.loadedAt) / 2) &&
  Number.isFinite(entry.expiresAt);

/** Callers who share a value that could not be stored still get one each, unless it holds live objects. */
function copyIfPossible(value: unknown): unknown {
  try {
    return structuredClone(value);
  } catch {
    return value;
  }
}
