import type { Entry } from '../entry/entry.js';
import type { Cancel, Clock } from '../support/clock.js';
import { ClosedError, OverloadError } from '../support/errors.js';
import type { Events } from './events.js';
import type { Request } from './request.js';
import type { SharedLoads } from './shared-loads.js';

/** A change outdates many results at once, so their refreshes are spread over this long. */
const SPREAD_MS = 3000;
/** Without a rest after a refresh that stored nothing, every stale hit would call a failing origin. */
const REST_MS = 1000;
const MAX_REFRESHES = 10_000;

interface Refresh {
  /** Ends its wait, if it has one. */
  begin?: () => void;
  stopTimer?: Cancel;
  running?: Promise<void>;
}

/** Reloads entries behind the callers who were given them, one refresh for each key at a time. */
export class Refresher {
  readonly #refreshes = new Map<string, Refresh>();
  #closing: AbortController | undefined;

  constructor(
    private readonly loads: SharedLoads,
    private readonly events: Events,
    private readonly clock: Clock,
  ) {}

  has(key: string): boolean {
    return this.#refreshes.has(key);
  }

  schedule(request: Request, old: Entry, isOutdated: boolean): void {
    if (this.has(request.key) || this.#refreshes.size >= MAX_REFRESHES) return;
    const refresh: Refresh = {};
    this.#refreshes.set(request.key, refresh);
    const run = () => this.#run(refresh, request, old);
    // `then` keeps this caller's `AsyncLocalStorage`, even if another user's `flush` ends the wait.
    refresh.running = isOutdated ? this.#spread(refresh).then(run) : run();
  }

  /** Starts those that are waiting, and resolves when all have ended. */
  flush(): Promise<unknown> {
    const refreshes = [...this.#refreshes.values()];
    for (const refresh of refreshes) refresh.begin?.();
    return Promise.all(refreshes.map((refresh) => refresh.running));
  }

  close(): void {
    this.#closing?.abort(new ClosedError('The cache was closed.'));
    for (const refresh of this.#refreshes.values()) refresh.stopTimer?.();
    this.#refreshes.clear();
  }

  #spread(refresh: Refresh): Promise<void> {
    return new Promise((resolve) => {
      const stopTimer = this.clock.setTimer(resolve, SPREAD_MS * this.clock.random(), true);
      refresh.stopTimer = stopTimer;
      refresh.begin = () => {
        stopTimer();
        resolve();
      };
    });
  }

  async #run(refresh: Refresh, request: Request, old: Entry): Promise<void> {
    // The cache may have closed just as the wait ended.
    if (!this.has(request.key)) return;
    this.#closing ??= new AbortController();
    const { signal } = this.#closing;
    let rests = true;
    try {
      const landing = await this.loads.refresh(request, old, signal);
      rests = landing !== undefined && (landing.entry?.keepUntil ?? 0) <= this.clock.now();
    } catch (error) {
      if (signal.aborted) return;
      // Giving way to callers is how the queue is meant to work.
      if (!(error instanceof OverloadError)) this.events.report('refresh', error);
    }
    const end = () => void this.#refreshes.delete(request.key);
    if (rests) refresh.stopTimer = this.clock.setTimer(end, REST_MS, true);
    else end();
  }
}
