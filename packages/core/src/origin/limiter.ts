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
  /** The load may begin, and must call `leave` when it ends. */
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
  #admitting = false;

  constructor(
    readonly limits: OriginLimits,
    private readonly clock: Clock,
  ) {}

  /** Starts the ticket now, queues it, or refuses it. */
  enter(ticket: Ticket): void {
    if (this.#queued === 0 && this.#tryStart(ticket)) return;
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

  get #queued(): number {
    return this.#queues[NESTED].size + this.#queues[CALLER].size + this.#queues[BACKGROUND].size;
  }

  #admit(): void {
    // A loader that throws at once leaves at once; the loop already running takes the next ticket.
    if (this.#admitting) return;
    this.#admitting = true;
    for (;;) {
      const [next] = this.#queues.find((queue) => queue.size > 0) ?? [];
      if (!next || !this.#tryStart(next)) break;
    }
    this.#admitting = false;
  }

  #tryStart(ticket: Ticket): boolean {
    // 1. every slot is taken by a loader; 2. each asks the cache for something; 3. those loads would wait
    // for slots that only their parents can free. So a nested load needs no free slot.
    if (ticket.priority !== NESTED && this.#running >= this.limits.concurrency) return false;
    if (!this.#withinRate()) return false;
    this.#queues[ticket.priority].delete(ticket);
    this.#running++;
    ticket.start();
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
