import type { Cancel, Clock } from '../support/clock.js';
import { OverloadError } from '../support/errors.js';

export interface OriginLimits {
  readonly concurrency: number;
  readonly queue: number;
  /** Loads a second. */
  readonly rate: number;
  readonly timeout: number;
}

/** Lower goes first. A nested load is one that a running loader waits for. */
export const NESTED = 0;
export const CALLER = 1;
export const BACKGROUND = 2;
export type Priority = typeof NESTED | typeof CALLER | typeof BACKGROUND;

export interface Ticket {
  readonly priority: Priority;
  /** After a wait: the load may begin, and must call `leave` when it ends. */
  start(): void;
  refuse(error: OverloadError): void;
}

/** Decides when each load may reach the origin. */
export class Limiter {
  #running = 0;
  readonly #queues = [new Set<Ticket>(), new Set<Ticket>(), new Set<Ticket>()] as const;
  /** The last `rate` start times, as a ring. */
  readonly #starts: number[] = [];
  #oldestStart = 0;
  #stopRateTimer: Cancel | undefined;
  /** The limiters whose loads have waited for this one's. */
  readonly #outers = new Set<Limiter>();
  #waitsOnItself = false;

  constructor(
    readonly limits: OriginLimits,
    readonly clock: Clock,
  ) {}

  /** Tells whether a load may begin without a wait. If so, it must call `leave` when it ends. */
  enterNow(priority: Priority): boolean {
    return this.#queued === 0 && this.#takeSlot(priority);
  }

  /** Starts the ticket when its turn comes, or refuses it. */
  enqueue(ticket: Ticket): void {
    this.#queues[ticket.priority].add(ticket);
    this.#admit();
    if (this.#queued <= this.limits.queue) return;
    // A caller takes the place of background work.
    const [background] = ticket.priority === BACKGROUND ? [] : this.#queues[BACKGROUND];
    const loser = background ?? ticket;
    this.withdraw(loser);
    const { concurrency, queue } = this.limits;
    loser.refuse(
      new OverloadError(
        `The origin is overloaded: origin.queue (${queue}) is full behind origin.concurrency (${concurrency}).`,
      ),
    );
  }

  /** Tells whether the ticket was queued. */
  withdraw(ticket: Ticket): boolean {
    return this.#queues.some((queue) => queue.delete(ticket));
  }

  leave(): void {
    this.#running--;
    if (this.#queued > 0) this.#admit();
  }

  /** Notes that a running load of `outer` waits for one of this limiter's. */
  awaitedBy(outer: Limiter): void {
    if (this.#outers.has(outer)) return;
    this.#outers.add(outer);
    for (const limiter of this.#allOuters()) {
      limiter.#waitsOnItself = limiter.#allOuters().has(limiter);
      limiter.#admit();
    }
  }

  #allOuters(): Set<Limiter> {
    const all = new Set(this.#outers);
    for (const limiter of all) for (const outer of limiter.#outers) all.add(outer);
    return all;
  }

  get #queued(): number {
    return this.#queues[NESTED].size + this.#queues[CALLER].size + this.#queues[BACKGROUND].size;
  }

  #admit(): void {
    for (;;) {
      const [next] = this.#queues.find((queue) => queue.size > 0) ?? [];
      if (!next || !this.#takeSlot(next.priority)) return;
      this.withdraw(next);
      next.start();
    }
  }

  #takeSlot(priority: Priority): boolean {
    // 1. every slot is taken by a loader; 2. each asks the cache for something that, directly or through
    // other loaders, needs a slot here; 3. only those that wait could free one. So such a load needs none.
    const needsSlot = priority !== NESTED || !this.#waitsOnItself;
    if ((needsSlot && this.#running >= this.limits.concurrency) || !this.#withinRate()) return false;
    this.#running++;
    return true;
  }

  #withinRate(): boolean {
    const { rate } = this.limits;
    if (rate === Number.POSITIVE_INFINITY) return true;
    const burst = Math.max(1, Math.floor(rate));
    const window = (burst / rate) * 1000;
    const now = this.clock.now();
    const wait = (this.#starts[this.#oldestStart] ?? Number.NEGATIVE_INFINITY) + window - now;
    // A wait longer than the window means that the clock was set back.
    if (wait > 0 && wait <= window + 1) {
      this.#stopRateTimer ??= this.clock.setTimer(this.#afterRateWait, wait, true);
      return false;
    }
    this.#starts[this.#oldestStart] = now;
    this.#oldestStart = (this.#oldestStart + 1) % burst;
    return true;
  }

  readonly #afterRateWait = () => {
    this.#stopRateTimer = undefined;
    this.#admit();
  };
}
