import { backoff } from './async.js';
import { type Cancel, type Clock, systemClock } from './clock.js';
import { ConfigurationError, TimeoutError } from './errors.js';

const TICK_MS = 20;
/** Connecting and opening take longer than any later call, and nobody waits for a write. */
const SLOW_CALL_MS = 1500;
/** A call may wait this many timeouts while the store is answering others. */
const QUEUEING_ALLOWANCE = 4;

export interface GuardListener {
  failed(source: string, error: unknown): void;
  recovered(source: string): void;
}

interface Call {
  readonly timeout: number;
  readonly reject: (error: unknown) => void;
  silentFor: number;
  age: number;
}

/**
 * The deadlines and the breaker for one store. A timeout or a failed read opens the breaker, and a probe in
 * the background closes it, so no caller ever waits to learn whether the store is back.
 */
export class Guard {
  /** False while the breaker is open. */
  available = true;
  /** Set while the store refuses this cache's configuration. */
  misconfigured: ConfigurationError | undefined;
  readonly #calls = new Set<Call>();
  #everSettled = false;
  #answeredThisTick = false;
  #trips = 0;
  #recoveredAt = 0;
  #closing = false;
  #gaveUp: TimeoutError | undefined;
  #closed = false;
  #stopWatchdog: Cancel | undefined;
  #stopProbe: Cancel | undefined;

  constructor(
    readonly name: string,
    private readonly timeout: number,
    private readonly probe: () => Promise<unknown>,
    private readonly clock: Clock,
    private readonly listener: GuardListener,
  ) {}

  /** A call that a reader waits for. */
  read<T>(work: () => Promise<T>): Promise<T> {
    return this.#call(work, this.#everSettled, true);
  }

  /** A write that a reader waits for. A store that is only full keeps serving reads. */
  urgentWrite<T>(work: () => Promise<T>): Promise<T> {
    return this.#call(work, this.#everSettled, false);
  }

  background<T>(work: () => Promise<T>): Promise<T> {
    return this.#call(work, false, false);
  }

  /** For a cache that is closing: from now on, one timeout ends every call, and no other is made. */
  hurry(): void {
    this.#closing = true;
  }

  close(): void {
    this.#closed = true;
    this.available = false;
    this.#stopProbe?.();
    if (this.#calls.size === 0) this.#stopWatchdog?.();
  }

  #call<T>(work: () => Promise<T>, urgent: boolean, tripsOnError: boolean): Promise<T> {
    if (this.#gaveUp) return Promise.reject(this.#gaveUp);
    return new Promise((resolve, reject) => {
      const timeout = urgent ? this.timeout : Math.max(this.timeout, SLOW_CALL_MS);
      const call: Call = { timeout, reject, silentFor: 0, age: 0 };
      const fail = (error: unknown) => this.#fail(call, error, tripsOnError);
      this.#calls.add(call);
      this.#stopWatchdog ??= systemClock.setTimer(this.#tick, TICK_MS);
      try {
        work().then((answer) => {
          this.#calls.delete(call);
          this.#everSettled = this.#answeredThisTick = true;
          resolve(answer);
        }, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  // Waits are counted in ticks of a real timer, not read off a clock. Otherwise:
  //   1. a read is sent, and the store answers at once;
  //   2. the application blocks the event loop for a second;
  //   3. timers run before I/O, and a healthy store is declared dead.
  // A blocked loop yields one tick however long it lasts.
  readonly #tick = () => {
    for (const call of this.#calls) {
      call.age += TICK_MS;
      call.silentFor = this.#answeredThisTick ? 0 : call.silentFor + TICK_MS;
      const limit = Math.max(call.timeout, 2 * TICK_MS);
      if (this.#gaveUp || call.silentFor >= limit || call.age >= limit * QUEUEING_ALLOWANCE) {
        const error =
          this.#gaveUp ?? new TimeoutError(`${this.name} did not answer within ${call.timeout} ms.`);
        if (this.#closing) this.#gaveUp = error;
        this.#fail(call, error, true);
      }
    }
    this.#answeredThisTick = false;
    this.#stopWatchdog = this.#calls.size > 0 ? systemClock.setTimer(this.#tick, TICK_MS) : undefined;
  };

  #fail(call: Call, error: unknown, trips: boolean): void {
    if (!this.#calls.delete(call)) return;
    this.#everSettled = true;
    call.reject(error);
    if (this.#closed) return;
    if (error instanceof ConfigurationError) this.misconfigured = error;
    if ((trips || this.misconfigured) && this.available) {
      this.available = false;
      // A store that keeps failing right after its probe, such as a cluster short of a node, rests longer.
      if (this.clock.now() - this.#recoveredAt > 10_000) this.#trips = 0;
      this.#probeLater();
    }
    this.listener.failed(this.name, error);
  }

  #probeLater(): void {
    if (this.#closed) return;
    const recover = () => {
      if (this.#closed) return;
      this.available = true;
      this.misconfigured = undefined;
      this.#recoveredAt = this.clock.now();
      this.listener.recovered(this.name);
    };
    const probe = () => this.read(this.probe).then(recover, () => this.#probeLater());
    this.#stopProbe = this.clock.setTimer(probe, backoff(this.#trips++, 100, 2000), true);
  }
}
