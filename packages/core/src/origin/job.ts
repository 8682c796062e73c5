import type { Cancel, Clock } from '../support/clock.js';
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
  #limiter: Limiter | undefined;
  start!: () => void;
  refuse!: (error: unknown) => void;

  /** The job whose loader was given this signal. */
  static of(signal: AbortSignal | undefined): Job | undefined {
    return signal && jobsBySignal.get(signal);
  }

  constructor(callerSignal: AbortSignal | undefined, priority: Priority = CALLER) {
    this.parent = Job.of(callerSignal);
    this.priority = this.parent ? NESTED : priority;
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

  /** Someone more urgent now waits for this job too. */
  hurry(priority: Priority): void {
    if (priority >= this.priority) return;
    const wasQueued = this.#limiter?.withdraw(this);
    this.priority = priority;
    if (wasQueued) this.#limiter?.enter(this);
  }

  /** A queued job never starts. A running one keeps its slot until it ends, since the origin is still busy. */
  abort(reason?: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.#abortReason = reason;
    this.#controller?.abort(reason);
    if (this.#limiter?.withdraw(this)) this.refuse(reason);
  }

  /** Runs `work` when the limiter allows. The wait and the work may each take `timeout`. */
  run<T>(limiter: Limiter, clock: Clock, work: () => T | PromiseLike<T>): Promise<T> {
    const { timeout } = limiter.limits;
    return new Promise((resolve, reject) => {
      let stopTimer: Cancel | undefined;
      let waiting = true;
      const setDeadline = (expire: () => void) => {
        stopTimer = timeout === Number.POSITIVE_INFINITY ? undefined : clock.setTimer(expire, timeout);
      };
      const endWait = () => {
        waiting = false;
        stopTimer?.();
      };
      this.refuse = (error) => {
        endWait();
        reject(error);
      };
      this.start = () => {
        endWait();
        let running = true;
        const end = <A>(settle: (outcome: A) => void, outcome: A) => {
          if (!running) return;
          running = false;
          stopTimer?.();
          settle(outcome);
          limiter.leave();
        };
        setDeadline(() => {
          const error = new TimeoutError(`The load took longer than origin.timeout (${timeout} ms).`);
          this.abort(error);
          end(reject, error);
        });
        new Promise<T>((done) => done(work())).then(
          (value) => end(resolve, value),
          (error) => end(reject, error),
        );
      };
      if (this.aborted) return reject(this.#abortReason);
      this.#limiter = limiter;
      limiter.enter(this);
      if (!waiting) return;
      setDeadline(() => {
        limiter.withdraw(this);
        reject(
          new OverloadError(
            `The origin is overloaded: the load was queued for origin.timeout (${timeout} ms).`,
          ),
        );
      });
    });
  }
}
