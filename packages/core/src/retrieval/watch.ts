import type { Engine } from '../cache/engine.js';
import type { Lookup } from '../cache/reader.js';
import type { Request } from '../cache/request.js';
import type { ChangeNotice, Moment } from '../changes/changes.js';
import { DROPPED, type Entry, UNTOUCHED } from '../entry/entry.js';
import { backoff, ignore } from '../support/async.js';
import type { Cancel } from '../support/clock.js';

export interface WatchState<Value> {
  /** `undefined` until it has loaded, after an error, and from the moment a change drops it. */
  readonly data: Value | undefined;
  readonly error: unknown;
  /** True of the first read, and of each that follows a change. */
  readonly isLoading: boolean;
  /** `data` has been outdated, or was served under a `stale…` option. */
  readonly isStale: boolean;
  /** `'origin'`, or the tier that gave `data`. */
  readonly source: string | undefined;
}

export const EMPTY: WatchState<never> = {
  data: undefined,
  error: undefined,
  isLoading: false,
  isStale: false,
  source: undefined,
};
export const LOADING: WatchState<never> = { ...EMPTY, isLoading: true };

/** Reloads that follow each other within `CALM_MS` begin to wait after this many, longer each time. */
const FREE_RELOADS = 3;
const CALM_MS = 1000;
const LONGEST_WAIT_MS = 30_000;
/** How often a result is confirmed if no trust is left, as under `maxChangeLag: 0`. */
const RECHECK_MS = 1000;

interface Shown {
  /** Without one the value could not be stored, and what it cites is unknown. */
  readonly entry: Entry | undefined;
  readonly since: Moment;
  readonly timers: Cancel[];
}

/** Keeps the result of one request current for as long as it has a subscriber. */
export class Watch<Value> {
  state: WatchState<Value> = LOADING;
  #publish = ignore;
  #shown: Shown | undefined;
  /** Set from when a read is called for until it ends. */
  #cancelRead: Cancel | undefined;
  #stopTrustTimer: Cancel | undefined;
  #changedDuringRead = false;
  #landedAt = 0;
  #hastyReloads = 0;

  constructor(
    private readonly engine: Engine,
    /** May be replaced by a later request of the same key. */
    public request: Request,
  ) {}

  /** One subscriber at a time. */
  readonly subscribe = (listener: () => void): Cancel => {
    this.#publish = listener;
    const unsubscribe = this.engine.changes.subscribe((notice) => this.#notice(notice));
    this.#hastyReloads = 0;
    this.#read(true, 0);
    return () => {
      unsubscribe();
      this.#cancelRead?.();
      // Nobody would hear of a change to it now.
      this.#show(undefined, LOADING);
      this.#publish = ignore;
    };
  };

  /** Reads again, unless a read is under way or nobody is subscribed. */
  readonly retry = (): void => {
    if (this.state.isLoading) return;
    this.#set({ ...this.state, error: undefined, isLoading: true });
    this.#read(false, 0);
  };

  #notice(notice: ChangeNotice): void {
    if (notice.type === 'unlogged') return;
    const mayCite = notice.type === 'lost' || ('change' in notice && !notice.change.key);
    if (mayCite && notice.type !== 'history') this.#changedDuringRead = true;
    if (!this.#shown) return;
    const { changes } = this.engine;
    const { entry, since } = this.#shown;
    if (entry ? changes.drops(entry) : mayCite) this.#drop();
    else if (entry && changes.hasChanged(entry, since)) this.#outdate();
  }

  #drop(): void {
    this.#show(undefined, LOADING);
    this.#reload();
  }

  #outdate(): void {
    if (!this.state.isStale || !this.state.isLoading)
      this.#set({ ...this.state, isLoading: true, isStale: true });
    this.#reload();
  }

  /** A read that is under way will do, since its result is judged when it lands. */
  #reload(): void {
    if (this.#cancelRead) return;
    // A stream of changes, or a loader that makes one itself, must not become a stream of loads.
    const isHasty = this.engine.clock.now() - this.#landedAt < CALM_MS;
    this.#hastyReloads = isHasty ? this.#hastyReloads + 1 : 0;
    const excess = this.#hastyReloads - FREE_RELOADS;
    this.#read(false, excess > 0 ? backoff(excess, 125, LONGEST_WAIT_MS) : 0);
  }

  #read(isFirst: boolean, delay: number): void {
    const controller = new AbortController();
    const begin = () => void this.#run(isFirst, controller.signal);
    const stopTimer = delay > 0 ? this.engine.clock.setTimer(begin, delay, true) : undefined;
    this.#cancelRead = () => {
      this.#cancelRead = undefined;
      stopTimer?.();
      controller.abort();
    };
    if (!stopTimer) begin();
  }

  async #run(isFirst: boolean, signal: AbortSignal): Promise<void> {
    const { reader, changes } = this.engine;
    // A result loaded before this instance's own change has reached the log would be overtaken by it.
    if (!isFirst && !changes.publisher.isFailing) await changes.publisher.send();
    if (signal.aborted) return;
    const settings = { ...this.request.settings, signal };
    if (!isFirst) {
      // This read is the revalidation, so it waits for the origin. The old value still covers a failure.
      settings.staleIfError = Math.max(settings.staleIfError, settings.staleWhileRevalidate);
      settings.staleWhileRevalidate = 0;
    }
    this.#changedDuringRead = false;
    let entry: Entry | undefined;
    const served = (answer: Entry) => {
      entry = answer;
    };
    try {
      const lookup = (await reader.read({ ...this.request, settings, served }, true)) as Lookup<Value>;
      if (signal.aborted) return;
      this.#land(lookup, entry);
      if (lookup.stale && isFirst && settings.staleWhileRevalidate > 0 && this.#shown) this.#outdate();
    } catch (error) {
      if (signal.aborted) return;
      this.#cancelRead = undefined;
      this.#show(undefined, { ...EMPTY, error });
    }
  }

  #land({ value, source, stale }: Lookup<Value>, entry: Entry | undefined): void {
    const { changes, clock } = this.engine;
    const now = clock.now();
    this.#cancelRead = undefined;
    this.#landedAt = now;
    // 1. the load begins; 2. a document changes; 3. the result lands, and turns out to cite it.
    const verdict = entry ? changes.judge(entry) : this.#changedDuringRead ? DROPPED : UNTOUCHED;
    const { dropsAt, outdatesAt } = this.#settling(entry);
    if (verdict === DROPPED || dropsAt <= now) {
      this.#drop();
      return;
    }
    const isOvertaken = !stale && (verdict !== UNTOUCHED || outdatesAt <= now);
    const at = (time: number, run: () => void) =>
      time > now && time !== UNTOUCHED ? [clock.setTimer(run, time - now, true)] : [];
    const timers = [...at(dropsAt, () => this.#drop()), ...at(outdatesAt, () => this.#outdate())];
    this.#show(
      { entry, since: changes.moment(), timers },
      { data: value, error: undefined, isLoading: isOvertaken, isStale: stale || isOvertaken, source },
    );
    if (isOvertaken && this.#shown) this.#reload();
  }

  /** When the result meets again a change that the origin may not have reflected. */
  #settling(entry: Entry | undefined) {
    const { changes } = this.engine;
    if (!entry) return { dropsAt: changes.unsettled().at(-1)?.settlesAt ?? UNTOUCHED, outdatesAt: UNTOUCHED };
    const { dropsAt, outdatesAt } = changes.settling(entry, entry.loadedAt - entry.loadTime);
    // Another tab's window may end later than this one's. Until then a read would only find the same entry.
    return { dropsAt: Math.max(dropsAt, entry.expiresAt), outdatesAt: Math.max(outdatesAt, entry.expiresAt) };
  }

  /** 1. the log is cut; 2. a document is removed elsewhere; 3. no notice comes, so only time can hide it. */
  #watchTrust(shown: Shown): void {
    const { changes, clock } = this.engine;
    const { follower } = changes;
    if (follower.trustFor === Number.POSITIVE_INFINITY) return;
    const load = shown.entry ?? shown.since;
    const trustLeft = (now = clock.now()) =>
      Math.max(
        follower.isCurrent(now) ? follower.confirmedAt + follower.trustFor - now : 0,
        changes.trustsOwn(load, now) ? load.startedAt + follower.trustFor - now : 0,
      );
    const check = async () => {
      // A hidden tab's heartbeat runs late, so the log is asked first. One known to be down is not waited for.
      const isTrusted = trustLeft() > 0 || (await follower.confirm());
      if (this.#shown !== shown) return;
      if (isTrusted) this.#watchTrust(shown);
      else this.#drop();
    };
    this.#stopTrustTimer = clock.setTimer(check, Math.ceil(trustLeft()) || RECHECK_MS, true);
  }

  #show(shown: Shown | undefined, state: WatchState<Value>): void {
    for (const stop of this.#shown?.timers ?? []) stop();
    this.#stopTrustTimer?.();
    this.#shown = shown;
    if (shown) this.#watchTrust(shown);
    this.#set(state);
  }

  #set(state: WatchState<Value>): void {
    if (state === this.state) return;
    this.state = state;
    this.#publish();
  }
}
