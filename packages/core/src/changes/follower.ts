import type { Stamp } from '../entry/stamp.js';
import { backoff, coalesced, pacer } from '../support/async.js';
import type { Cancel, Clock } from '../support/clock.js';
import { UnavailableError } from '../support/errors.js';
import type { Guard } from '../support/guard.js';
import type { Platform } from '../support/platform.js';
import { type Change, decodeChange } from './change.js';
import type { ChangeLog, LogPage } from './log.js';
import { memoryChangeLog } from './memory-log.js';

export interface FollowerSettings {
  readonly maxChangeLag: number;
  readonly clock: Clock;
  readonly platform: Platform;
}

export interface FollowerListener {
  /** `isNews` is false for what was in the log before this instance first read it. */
  changed(change: Change, position: number, isNews: boolean): void;
  /** Changes up to `place` cannot be read: the log is in a new epoch, or was trimmed past this instance. */
  lost(place: Stamp, isNews: boolean): void;
  /** Time can no longer vouch for anything loaded so far. */
  distrusted(): void;
}

const LONGEST_HEARTBEAT = 5000;

/** Reads the log from where this instance left off, and knows for how long that reading can be trusted. */
export class Follower {
  place: Stamp = { epoch: 0, position: 0 };
  /** When the last complete reading began. Every change resolved before then has been seen. */
  confirmedAt = Number.NEGATIVE_INFINITY;
  /** `maxChangeLag` less a jitter, so that a fleet cut off from the log does not all miss at once. */
  readonly trustFor: number;
  #guard: Guard | undefined;
  #state: 'idle' | 'following' | 'closed' = 'idle';
  #everConfirmed = false;
  #failures = 0;
  #distrusts = 0;
  #lastTime = Number.NEGATIVE_INFINITY;
  #reading: Promise<boolean> | undefined;
  #stopHeartbeat: Cancel | undefined;

  constructor(
    public log: ChangeLog,
    guard: Guard | undefined,
    private readonly settings: FollowerSettings,
    private readonly listener: FollowerListener,
  ) {
    this.#guard = guard;
    this.trustFor = settings.maxChangeLag * (1 - 0.1 * settings.clock.random());
  }

  get hasStarted(): boolean {
    return this.#state !== 'idle';
  }

  isCurrent(now: number): boolean {
    const age = now - this.confirmedAt;
    return age >= 0 && age < this.trustFor;
  }

  /** Whether a read that starts now may use stored entries. It never waits on a log known to be down. */
  async confirm(): Promise<boolean> {
    if (this.#reading && this.#isReachable() && this.trustFor > 0) {
      await this.#reading;
      if (this.isCurrent(this.settings.clock.now())) return true;
    }
    return this.#isReachable() && this.catchUp();
  }

  /** Reads the log to its end, starting after this call. Tells whether the instance is now current. */
  readonly catchUp = coalesced(() => {
    this.#reading = this.#readToEnd().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  });

  read(from: Stamp): Promise<LogPage> {
    return this.#use('background', (log) => log.read(from));
  }

  append(records: readonly string[]): Promise<Stamp> {
    return this.#use('background', (log) => log.append(records, this.place));
  }

  /** Takes this instance's own changes without reading them back, if nothing came between. */
  accept(changes: readonly Change[], last: Stamp): boolean {
    const after = last.position - changes.length;
    if (last.epoch !== this.place.epoch || after > this.place.position) return false;
    for (const [i, change] of changes.entries()) if (this.#isNext(after + i + 1)) this.#follow(change);
    return true;
  }

  close(): void {
    this.#state = 'closed';
    this.#stopHeartbeat?.();
  }

  #isReachable(): boolean {
    return this.#failures === 0 && this.#guard?.available !== false;
  }

  async #use<T>(manner: 'read' | 'background', work: (log: ChangeLog) => Promise<T>): Promise<T> {
    if (this.#state === 'idle') {
      this.#state = 'following';
      this.log.watch((wasDeaf) => {
        if (wasDeaf) this.#distrust();
        void this.catchUp();
      });
    }
    const { log } = this;
    try {
      return await (this.#guard ? this.#guard[manner](() => work(log)) : work(log));
    } catch (error) {
      if (log === this.log) {
        if (!(error instanceof UnavailableError) || this.place.epoch !== 0) throw error;
        this.log = memoryChangeLog();
        this.#guard = undefined;
      }
      return work(this.log);
    }
  }

  async #readToEnd(): Promise<boolean> {
    if (this.#state === 'closed') return false;
    const { clock, platform } = this.settings;
    const startedAt = this.#checkClock();
    const distrusts = this.#distrusts;
    const pace = pacer(platform);
    try {
      const first = await this.#readPage(pace);
      for (let page = first; page.records.length > 0 && this.place.position < first.head.position; ) {
        page = await this.#readPage(pace);
      }
      this.#failures = 0;
      this.#everConfirmed = true;
      // 1. the log is read; 2. the page freezes, and another tab makes a change; 3. the page thaws, is
      // distrusted, and only then gets the answer to 1. That answer must not restore trust.
      if (distrusts !== this.#distrusts) return false;
      this.confirmedAt = Math.min(startedAt, first.asOf ?? startedAt);
      return this.confirmedAt === startedAt || this.isCurrent(clock.now());
    } catch {
      this.#failures++;
      return false;
    } finally {
      this.#beatLater();
    }
  }

  async #readPage(pace: () => Promise<void> | undefined): Promise<LogPage> {
    const page = await this.#use('read', (log) => log.read(this.place));
    if (page.head.epoch !== this.place.epoch || page.after > this.place.position) {
      this.place = { epoch: page.head.epoch, position: page.after };
      this.listener.lost(this.place, this.#everConfirmed);
    }
    for (const [i, record] of page.records.entries()) {
      if (this.#isNext(page.after + i + 1)) this.#follow(decodeChange(record));
      const pause = this.place.position < page.head.position && pace();
      if (pause) await pause;
    }
    return page;
  }

  /** An own change can arrive twice, by `accept` and by a reading that was under way. */
  #isNext(position: number): boolean {
    return position === this.place.position + 1;
  }

  #follow(change: Change): void {
    this.place = { epoch: this.place.epoch, position: this.place.position + 1 };
    this.listener.changed(change, this.place.position, this.#everConfirmed);
  }

  /** Gives the time. A clock that has been set back would otherwise stretch the trust in an old reading. */
  #checkClock(atLeast = this.#lastTime): number {
    this.#lastTime = this.settings.clock.now();
    if (this.#lastTime < atLeast - 50) this.#distrust();
    return this.#lastTime;
  }

  #distrust(): void {
    this.#distrusts++;
    this.confirmedAt = Number.NEGATIVE_INFINITY;
    this.listener.distrusted();
  }

  #beatLater(): void {
    this.#stopHeartbeat?.();
    if (this.#state === 'closed') return;
    const { clock, maxChangeLag } = this.settings;
    const usual =
      maxChangeLag > 0 ? Math.min(Math.max(maxChangeLag / 3, 20), LONGEST_HEARTBEAT) : LONGEST_HEARTBEAT;
    const delay = this.#failures > 0 ? Math.min(backoff(this.#failures - 1, 100, 1000), usual) : usual;
    const due = this.#checkClock() + delay;
    const beat = () => {
      // Timers run on steady time, so one that fires early shows that the clock was set back.
      this.#checkClock(due);
      void this.catchUp();
    };
    this.#stopHeartbeat = clock.setTimer(beat, delay, true);
  }
}
