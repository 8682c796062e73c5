import type { Changes, Moment } from '../changes/changes.js';
import { DROPPED, Entry, UNTOUCHED } from '../entry/entry.js';
import { unitVector } from '../entry/vectors.js';
import type { Flight, Flights } from '../origin/flights.js';
import type { Job } from '../origin/job.js';
import type { Leases } from '../origin/leases.js';
import { BACKGROUND } from '../origin/limiter.js';
import type { Clock } from '../support/clock.js';
import { duration, refuse } from '../support/options.js';
import { Search } from '../tiers/search.js';
import type { Stack } from '../tiers/stack.js';
import type { Events } from './events.js';
import type { LoadContext, Request } from './request.js';
import type { LoadNotes, Results } from './results.js';

/** How a flight ended. */
export interface Landing {
  /** `'origin'`, `'similar'`, or the tier in which another instance's result turned up. */
  readonly source: string;
  /** Without one, the value could not be stored and is in `value`. */
  readonly entry: Entry | undefined;
  readonly value?: unknown;
  readonly settlesAt: number;
  readonly callers: number;
}

export interface LoaderParts {
  readonly stack: Stack;
  readonly changes: Changes;
  readonly results: Results;
  readonly leases: Leases | undefined;
  readonly events: Events;
  readonly clock: Clock;
}

export type LoadFlight = Flight<Landing, Moment>;

/** What one flight does: takes the lease, looks once more, calls the origin and stores the result. */
export class Loader {
  constructor(
    private readonly flights: Flights<Landing, Moment>,
    private readonly parts: LoaderParts,
  ) {}

  /** `hasLooked` if the lower tiers have just been searched. A refresh gives the age of what it replaces. */
  async fly(
    flight: LoadFlight,
    request: Request,
    id: string,
    hasLooked: boolean,
    newerThan?: number,
  ): Promise<Landing> {
    const { stack, changes, results, clock } = this.parts;
    const { follower } = changes;
    // An embedder sends its texts out in batches, which a lease on each would split.
    const leases = request.source.kind === 'embedder' ? undefined : this.parts.leases;
    const giveUpAt = performance.now() + request.source.limiter.limits.timeout;
    let lease: string | undefined;
    let written: Promise<unknown> | undefined;
    try {
      for (let attempt = 0; !flight.job.aborted; attempt++) {
        const looksBelow = leases?.available || newerThan !== undefined;
        const confirmed = follower.isCurrent(clock.now()) || (looksBelow && (await follower.confirm()));
        // A load that a change has overtaken holds a lease of another name, so nobody waits for it.
        const name = confirmed && leases && `${id}.${changes.recentChange(results.foreseen(request, id))}`;
        const grant = name && (await leases.acquire(name));
        if (name && grant) lease = name;
        const mayHaveMissed = grant !== 'unused' || !hasLooked || attempt > 0;

        // 1. this caller misses; 2. another load ends, stores its result and frees the lease; 3. this caller
        // gets the lease. Without a second look the key would be loaded twice.
        const search = new Search(request.key, id, true, newerThan);
        const trusts = (entry: Entry) => confirmed || changes.trustsOwn(entry, clock.now());
        if (!stack.searchHere(search, trusts) && confirmed && looksBelow && mayHaveMissed)
          await stack.searchBelow(search);
        // Judged once more in the step that retires the flight, for callers who joined since the search.
        if (search.fresh && search.entry && changes.judge(search.entry) === UNTOUCHED) {
          return { source: search.source, entry: search.entry, settlesAt: UNTOUCHED, callers: flight.joined };
        }
        if (!name || lease || performance.now() >= giveUpAt) break;
        await leases.wait(name, attempt);
      }
      const notes: LoadNotes = { ttl: undefined, regions: [] };
      const value = await this.#callOrigin(flight, request, notes);
      const landing = this.#land(flight, request, id, value, notes);
      if (lease) written = stack.written();
      return landing;
    } finally {
      this.flights.retire(flight);
      // Waiters on other instances must find the result when they get the lease.
      if (lease && written) void written.then(() => leases?.release(lease as string));
      else if (lease) leases?.release(lease);
    }
  }

  async #callOrigin(flight: LoadFlight, request: Request, notes: LoadNotes): Promise<unknown> {
    const { changes } = this.parts;
    try {
      const value = await flight.job.run(() => {
        // Noted before the loader runs: whatever changes from here on may be missing from its result.
        flight.start = changes.moment();
        const context = contextOf(flight.job, request, notes);
        const load = () => {
          request.source.counters.loads++;
          return request.load(context);
        };
        if (!request.reuse || flight.job.priority === BACKGROUND) return load();
        return request.reuse(context).then((entry) => entry ?? load());
      });
      if (!(value instanceof Entry)) this.#announce(flight, request, false);
      return value;
    } catch (error) {
      this.#announce(flight, request, true, error);
      throw error;
    }
  }

  #announce({ start, job }: LoadFlight, { source, query }: Request, failed: boolean, error?: unknown): void {
    const { events, clock } = this.parts;
    if (!start) return;
    if (failed) source.counters.failedLoads++;
    if (events.listeners.load.length === 0) return;
    const { startedAt } = start;
    const background = job.priority === BACKGROUND;
    events.emit('load', {
      name: source.name,
      query,
      startedAt,
      duration: clock.now() - startedAt,
      background,
      failed,
      error,
    });
  }

  #land(flight: LoadFlight, request: Request, id: string, value: unknown, notes: LoadNotes): Landing {
    const { results, changes, stack, events, clock } = this.parts;
    const callers = flight.joined;
    try {
      const { entry, settlesAt } =
        value instanceof Entry
          ? { entry: value, settlesAt: value.expiresAt }
          : results.fromLoad(request, id, value, flight.start as Moment, notes);
      const verdict = changes.judge(entry);
      // An outdated result can still serve a stale window, but must not replace a later flight's.
      const isCurrent = this.flights.retire(flight);
      const isOfUse =
        verdict === UNTOUCHED || (verdict !== DROPPED && isCurrent && entry.keepUntil > entry.expiresAt);
      // An aborted loader may have returned early, with part of its result.
      if (isOfUse && !flight.job.aborted && entry.keepUntil > clock.now()) {
        stack.mover.placeNew(request.key, entry, request.warm);
      }
      return { source: entry.similar ? 'similar' : 'origin', entry, settlesAt, callers };
    } catch (error) {
      events.report('value', error);
      return { source: 'origin', entry: undefined, value, settlesAt: UNTOUCHED, callers };
    }
  }
}

function contextOf(job: Job, { settings }: Request, notes: LoadNotes): LoadContext {
  const { given } = settings.scope;
  return {
    get signal() {
      return job.signal;
    },
    scope: typeof given === 'object' ? [...given] : given,
    setTtl(ttl) {
      notes.ttl = duration(ttl, 'setTtl(ttl)');
    },
    near(vector, cutoff) {
      if (typeof cutoff !== 'number' || cutoff > 1.001)
        refuse('The cutoff of near()', 'a cosine, at most 1', cutoff);
      notes.regions.push({ center: unitVector(vector, 'The vector of near()'), cutoff });
    },
  };
}
