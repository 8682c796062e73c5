import { ignore } from '../support/async.js';
import type { Cancel } from '../support/clock.js';
import { OverloadError, TimeoutError } from '../support/errors.js';
import { CALLER, type Limiter, NESTED, type Priority, type Ticket } from './limiter.js';

const jobsBySignal = new WeakMap<AbortSignal, Job>();

/** One call to the origin: its place in the queue, its deadlines and its abort signal. */
export class Job implements Ticket {
  priority: Priority;
  /** The running load that asked for this one. */
  readonly parent: Job | undefined;
  aborted = false;
  #abortReason: unknown;
  #controller: AbortController | undefined;
  start!: () => void;
  refuse!: (error: unknown) => void;

  /** The job whose loader was given this signal. */
  static of(signal: AbortSignal | undefined): Job | undefined {
    return signal && jobsBySignal.get(signal);
  }

  constructor(
    private readonly limiter: Limiter,
    callerSignal: AbortSignal | undefined,
    priority: Priority = CALLER,
  ) {
    this.parent = Job.of(callerSignal);
    this.priority = priority;
  }

  /** Made on first use: a signal costs more than the rest of a miss, and many loaders never ask. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      jobsBySignal.set(this.#controller.signal, this);
      if (this.aborted) this.#controller.abort(this.#abortReason);
    }
    return this.#controller.signal;
  }

  isOrDescendsFrom(job: Job): boolean {
    return this === job || this.parent?.isOrDescendsFrom(job) === true;
  }

  /** Call it for each caller who waits, the first too. The job moves up the queue if that caller is more urgent. */
  wantedBy(callerSignal: AbortSignal | undefined, urgency: Priority): void {
    const outer = Job.of(callerSignal);
    if (outer) this.limiter.awaitedBy(outer.limiter);
    const priority = outer ? NESTED : urgency;
    if (priority >= this.priority) return;
    const wasQueued = this.limiter.withdraw(this);
    this.priority = priority;
    if (wasQueued) this.limiter.enqueue(this);
  }

  /** A queued job never starts. A running one keeps its slot until it ends, since the origin is still busy. */
  abort(reason?: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.#abortReason = reason;
    this.#controller?.abort(reason);
    if (this.limiter.withdraw(this)) this.refuse(reason);
  }

  /** Runs `work` when the limiter allows. The wait and the work may each take `timeout`. */
  run<T>(work: () => T | PromiseLike<T>): Promise<T> {
    if (this.aborted) return Promise.reject(this.#abortReason);
    if (this.limiter.enterNow(this.priority)) return this.#work(work);
    // `then` keeps this caller's `AsyncLocalStorage`. Called by whichever load frees the slot, the work
    // would run as that load's user.
    return this.#waitForTurn().then(() => this.#work(work));
  }

  #waitForTurn(): Promise<void> {
    return new Promise<void>((resolve, reject) => {
      const stopTimer = this.#atDeadline((timeout) => {
        this.limiter.withdraw(this);
        reject(new OverloadError(`The origin is overloaded: the load was queued for ${timeout}.`));
      });
      this.start = () => {
        stopTimer();
        resolve();
      };
      this.refuse = (error) => {
        stopTimer();
        reject(error);
      };
      this.limiter.enqueue(this);
    });
  }

  #work<T>(work: () => T | PromiseLike<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let running = true;
      const end = <A>(settle: (outcome: A) => void, outcome: A) => {
        if (!running) return;
        running = false;
        stopTimer();
        settle(outcome);
        this.limiter.leave();
      };
      const fail = (error: unknown) => end(reject, error);
      const stopTimer = this.#atDeadline((timeout) => {
        const error = new TimeoutError(`The load took longer than ${timeout}.`);
        this.abort(error);
        fail(error);
      });
      try {
        if (this.aborted) throw this.#abortReason;
        Promise.resolve(work()).then((value) => end(resolve, value), fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  #atDeadline(expire: (timeout: string) => void): Cancel {
    const { clock, limits } = this.limiter;
    if (limits.timeout === Number.POSITIVE_INFINITY) return ignore;
    return clock.setTimer(() => expire(`origin.timeout (${limits.timeout} ms)`), limits.timeout);
  }
}
