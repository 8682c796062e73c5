import type { Moment } from '../changes/changes.js';
import { type Entry, UNTOUCHED } from '../entry/entry.js';
import { Flights } from '../origin/flights.js';
import { Job } from '../origin/job.js';
import { BACKGROUND, CALLER } from '../origin/limiter.js';
import { type Landing, Loader, type LoaderParts, type LoadFlight } from './loader.js';
import type { Request } from './request.js';

/** Under a stream of changes, this many loads of one key may overlap before callers wait their turn. */
const MAX_OVERLAP = 4;

/** Decides which flight each caller joins, and whether its result will do for that caller. */
export class SharedLoads {
  readonly #flights = new Flights<Landing, Moment>();
  readonly #loader: Loader;

  constructor(private readonly parts: LoaderParts) {
    this.#loader = new Loader(this.#flights, parts);
  }

  /** `confirmed` tells whether the caller found the change log current when it arrived. */
  async load(request: Request, id: string, confirmed: boolean): Promise<Landing> {
    const { changes, clock } = this.parts;
    const earlier = this.#flights.get(request.key);
    const flight = this.#joinable(request, id, earlier) ?? this.#launch(request, id, confirmed);
    const { start, joined } = flight;
    const arrivedAt = clock.now();
    // Asked now: by the time the result lands, a later change or a reset may have hidden a window that has ended.
    const isLate = start !== undefined && changes.hasMovedOn(start, arrivedAt);
    let landing = await this.#join(flight, request);

    // 1. a load begins; 2. a document changes; 3. this caller joins; 4. the result turns out to cite it.
    // What a result cites is known only when it lands, so that is when a late caller judges it.
    const { entry, settlesAt } = landing;
    const missedChange =
      start !== undefined &&
      ((isLate && (!entry || changes.judge(entry) !== UNTOUCHED)) || settlesAt <= arrivedAt);
    // 1. a flight confirms the log and asks a slow tier; 2. the log is cut off, and changes; 3. this caller
    // fails to confirm it, and joins; 4. the tier answers with a result that only the flight could trust.
    const unvouched = start ?? (flight === earlier && landing.source !== 'origin' ? entry : undefined);
    const overtaken = missedChange || (!confirmed && unvouched && !changes.trustsOwn(unvouched, arrivedAt));
    let isShared = joined > 0;
    if (overtaken) {
      // Any flight there is now was launched after this caller arrived, so it need not be judged.
      const next = this.#flights.get(request.key) ?? this.#launch(request, id, false);
      isShared = next.joined > 0;
      landing = await this.#join(next, request);
    }
    if (landing.entry?.similar) request.source.counters.similarHits++;
    if (isShared || landing.source !== 'origin') {
      if (isShared || landing.source !== 'similar') request.source.counters.sharedLoads++;
      request.source.counters.originTimeSaved += landing.entry?.loadTime ?? 0;
    }
    return landing;
  }

  /** Replaces an entry in the background, unless a load is already under way. */
  refresh(request: Request, old: Entry, signal: AbortSignal): Promise<Landing> | undefined {
    if (this.#flights.get(request.key)) return undefined;
    const job = new Job(request.source.limiter, undefined, BACKGROUND);
    const flight = this.#flights.launch(request.key, job, (own) =>
      this.#loader.fly(own, request, old.id, false, old.loadedAt),
    );
    return this.#flights.join(flight, signal);
  }

  #joinable(request: Request, id: string, flight: LoadFlight | undefined): LoadFlight | undefined {
    const { changes, results } = this.parts;
    if (!flight?.start) return flight;
    const { start } = flight;
    // A loader that asks for its own key would wait for itself.
    if (Job.of(request.settings.signal)?.isOrDescendsFrom(flight.job)) return undefined;
    const isDoomed =
      start.version !== changes.version && changes.hasChanged(results.foreseen(request, id), start);
    return isDoomed && flight.overtook < MAX_OVERLAP - 1 ? undefined : flight;
  }

  #launch(request: Request, id: string, hasLooked: boolean): LoadFlight {
    const job = new Job(request.source.limiter, request.settings.signal, request.warm ? BACKGROUND : CALLER);
    return this.#flights.launch(request.key, job, (flight) =>
      this.#loader.fly(flight, request, id, hasLooked),
    );
  }

  #join(flight: LoadFlight, { settings, warm }: Request): Promise<Landing> {
    flight.job.wantedBy(settings.signal, warm ? BACKGROUND : CALLER);
    return this.#flights.join(flight, settings.signal);
  }
}
