import { unlessAborted } from '../support/async.js';
import type { Job } from './job.js';

/** One attempt to get a key's result, shared by everyone who asks meanwhile. */
export class Flight<Result, Start> {
  /** What was known when the loader was called; unset until then. */
  start: Start | undefined;
  result!: Promise<Result>;
  /** How many have joined, and how many of those still wait. */
  joined = 0;
  waiting = 0;

  constructor(
    readonly key: string,
    readonly job: Job,
    /** How many flights of this key were still running, one behind the other, when this one took over. */
    readonly overtook: number,
  ) {}
}

/** The flight that new callers of each key join. */
export class Flights<Result, Start> {
  // Emptied holders rather than flights: a long-lived map's discarded tables would keep every result alive
  // until the next full garbage collection.
  readonly #current = new Map<string, { flight: Flight<Result, Start> | undefined }>();

  get(key: string): Flight<Result, Start> | undefined {
    return this.#current.get(key)?.flight;
  }

  /** Starts a flight, which takes over from any other of its key. `run` must call `retire` before it settles. */
  launch(
    key: string,
    job: Job,
    run: (flight: Flight<Result, Start>) => Promise<Result>,
  ): Flight<Result, Start> {
    const flight = new Flight<Result, Start>(key, job, (this.get(key)?.overtook ?? -1) + 1);
    this.#current.set(key, { flight });
    // Run a moment later, so that `result` exists by the time the loader can ask for its own key.
    flight.result = Promise.resolve(flight).then(run);
    return flight;
  }

  /** No later caller joins it. Tells whether it was still the current flight. */
  retire(flight: Flight<Result, Start>): boolean {
    const holder = this.#current.get(flight.key);
    if (holder?.flight !== flight) return false;
    holder.flight = undefined;
    return this.#current.delete(flight.key);
  }

  /** The flight is aborted only when its last caller has left. */
  join(flight: Flight<Result, Start>, signal: AbortSignal | undefined): Promise<Result> {
    flight.joined++;
    flight.waiting++;
    if (!signal) return flight.result;
    return unlessAborted(flight.result, signal, () => {
      if (--flight.waiting > 0) return;
      this.retire(flight);
      flight.job.abort(signal.reason);
    });
  }
}
