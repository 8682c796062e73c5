import type { ChangeLog, Clock, LogPage, Stamp } from '@ragtier/core';
import { type BackendContext, decodeChange, systemClock } from '@ragtier/core/backend';
import { watchPage } from '../tabs/page.js';
import { LocalCopy, type SharedStore } from './local-copy.js';
import type { FeedSource } from './option.js';
import type { Subscription } from './subscription.js';

/** How long a call waits for the server. The cache gives its log 1.5 s for the first call, and then 1 s. */
const FIRST_PATIENCE = 1100;
const PATIENCE = 700;
/** Longer than two of the slowest heartbeats. */
const LONGEST_SILENCE = 25_000;
const NEVER = Number.NEGATIVE_INFINITY;

/**
 * A browser's change log, with the server's changes copied into it. Each page says how recently that copy was
 * known to be complete, so the cache stops serving by itself when the feed fails, in whatever way.
 */
export class FeedLog implements ChangeLog {
  readonly name = 'feed';
  readonly #copy: LocalCopy;
  readonly #clock: Clock;
  #subscription: Subscription | undefined;
  #loading: Promise<void> | undefined;
  /** The wait that every call shares when the page has just opened, come back or been cleared. */
  #arrival: Promise<void> | undefined;
  #patience = FIRST_PATIENCE;
  /** The server has let a call down, so no other waits for it until it has answered. */
  #isLate = false;
  #wake: (wasDeaf?: boolean) => void = () => {};
  #unwatch: (() => void) | undefined;
  #isClosed = false;

  constructor(
    private readonly source: FeedSource,
    private readonly shared: SharedStore | undefined,
    private readonly context: BackendContext,
  ) {
    this.#copy = new LocalCopy(shared);
    this.#clock = context.clock;
  }

  async append(records: readonly string[], known: Stamp): Promise<Stamp> {
    // 1. on a first visit, a value is set; 2. the feed starts afresh; 3. its `clear` would drop the value.
    await this.#arrive();
    const last = await this.#copy.withLog((log) => log.append(records, known));
    // That is how an application says that the user has changed, and so perhaps the scope to follow.
    if (records.some((record) => decodeChange(record).kind === 'clear')) this.#arriveAgain();
    return last;
  }

  async read(known: Stamp): Promise<LogPage> {
    const { maxChangeLag } = this.context;
    const startedAt = this.#clock.now();
    const hasWaited = !this.#arrival;
    await this.#arrive();
    let asOf = await this.#asOf();
    const age = startedAt - asOf;
    if (!hasWaited && age >= Math.min(maxChangeLag * 0.6, LONGEST_SILENCE)) {
      // The stream is cut or held back, or the lag allowed is shorter than its heartbeat.
      const asking = this.#ask();
      if (age >= maxChangeLag * 0.9 && Number.isFinite(maxChangeLag) && !this.#isLate) {
        await this.#waitFor(asking);
        asOf = await this.#asOf();
      }
    }
    // The bookmark is read first: one read after the page could vouch for changes that the page lacks.
    const page = await this.#copy.withLog((log) => log.read(known));
    return Number.isFinite(maxChangeLag) ? { ...page, asOf } : page;
  }

  watch(wake: (wasDeaf?: boolean) => void): void {
    this.#wake = wake;
    this.shared?.log.watch((wasDeaf) => (wasDeaf ? this.#arriveAgain() : wake()));
    this.#unwatch = watchPage({
      pause: () => this.#subscription?.pause(),
      resume: () => {
        this.#subscription?.resume();
        this.#arriveAgain();
      },
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#unwatch?.();
    this.#subscription?.close();
    await this.shared?.log.close();
  }

  #arrive(): Promise<void> {
    this.#arrival ??= this.#waitFor(this.#ask());
    return this.#arrival;
  }

  #arriveAgain(): void {
    this.#arrival = undefined;
    this.#subscription?.endBackoff();
    this.#wake(true);
  }

  async #asOf(): Promise<number> {
    const bookmark = await this.#copy.bookmark();
    if (bookmark?.url !== this.source.url || bookmark.asOf > this.#clock.now()) return NEVER;
    // Another tab may be following the feed as someone else.
    return bookmark.series === (this.#subscription?.series ?? bookmark.series) ? bookmark.asOf : NEVER;
  }

  async #ask(): Promise<void> {
    this.#loading ??= this.#subscribe();
    await this.#loading;
    if (await this.#subscription?.poll()) this.#isLate = false;
  }

  async #subscribe(): Promise<void> {
    try {
      const { Subscription } = await import('./subscription.js');
      if (!this.#isClosed)
        this.#subscription = new Subscription(this.source, this.#copy, this.context, this.#wake);
    } catch (error) {
      this.context.report('feed', error);
      this.#loading = undefined;
    }
  }

  #waitFor(asking: Promise<void>): Promise<void> {
    return new Promise((resolve) => {
      const giveUp = () => {
        this.#isLate = true;
        resolve();
      };
      asking.then(resolve).finally(systemClock.setTimer(giveUp, this.#patience));
      this.#patience = PATIENCE;
    });
  }
}
