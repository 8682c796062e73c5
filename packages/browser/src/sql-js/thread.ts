import { type TierRecord, TimeoutError } from '@ragtier/core';
import { systemClock } from '@ragtier/core/backend';
import { type Remote, transfer, wrap } from 'comlink';
import { PROTOCOL, pack, type WorkerApi } from './protocol.js';

/** A worker that the browser kills gives no event, and comlink would wait for it for ever. */
const CALL_PATIENCE = 5000;
const START_PATIENCE = 60_000;

/** One life of the worker. This module is loaded lazily, and comlink with it. */
export class Thread {
  readonly #worker: Worker;
  readonly #api: Remote<WorkerApi>;
  readonly #waiting = new Set<(error: unknown) => void>();
  readonly #onDeath: (error: unknown) => void;

  constructor(url: string | URL, onDeath: (error: unknown) => void) {
    this.#onDeath = onDeath;
    this.#worker = new Worker(url, { name: 'ragtier' });
    this.#api = wrap(this.#worker);
    this.#worker.onerror = (event) => {
      // Or it would also be raised as the page's own error.
      event.preventDefault();
      const cause =
        event.message ??
        "it could not load. A Content-Security-Policy must allow 'worker-src blob:', or the file at sqlJs.workerUrl";
      onDeath(new Error(`The sql.js worker failed: ${cause}.`));
    };
  }

  open(maxBytes: number): Promise<void> {
    return this.call((api) => api.open(PROTOCOL, maxBytes), START_PATIENCE);
  }

  set(records: readonly TierRecord[], now: number): Promise<void> {
    const packed = pack(records.map((record) => record.bytes));
    const headers = records.map(({ key, keepUntil, stamp, tags }) => ({ key, keepUntil, stamp, tags }));
    return this.call((api) => api.set(headers, transfer(packed, [packed.buffer]), now));
  }

  /** Any failure is fatal: SQLite in memory fails only when memory runs out, and a new worker frees it. */
  call<T>(use: (api: Remote<WorkerApi>) => Promise<T>, patience = CALL_PATIENCE): Promise<T> {
    return new Promise((resolve, reject) => {
      const giveUp = () => this.#onDeath(new TimeoutError('The sql.js worker stopped answering.'));
      const cancel = systemClock.setTimer(giveUp, patience, true);
      const fail = (error: unknown) => {
        cancel();
        reject(error);
      };
      this.#waiting.add(fail);
      use(this.#api).then((result) => {
        cancel();
        this.#waiting.delete(fail);
        resolve(result);
      }, this.#onDeath);
    });
  }

  /** Ends the worker, and fails the calls that wait for it. */
  stop(reason: unknown): void {
    this.#worker.terminate();
    for (const fail of this.#waiting) fail(reason);
    this.#waiting.clear();
  }
}

let blobUrl: string | undefined;

/** Made once for the page and never revoked, since each new worker needs it again. */
export async function builtInWorkerUrl(): Promise<string> {
  const { default: source } = await import('virtual:sql-js-worker');
  blobUrl ??= URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
  return blobUrl;
}
