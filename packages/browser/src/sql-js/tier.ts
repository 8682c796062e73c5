import {
  type Clock,
  ClosedError,
  type Erasure,
  type Stamp,
  type Tier,
  type TierRecord,
  type TierTraits,
  type TierUsage,
} from '@ragtier/core';
import { Backlog } from './backlog.js';
import { unpack } from './protocol.js';
import type { Thread } from './thread.js';

const BACKLOG_BYTES = 2 * 2 ** 20;
const FIRST_PAUSE = 1000;
const LONGEST_PAUSE = 300_000;

export interface SqlJsTierOptions {
  readonly maxBytes: number;
  readonly maxAge?: number;
  readonly workerUrl?: string | URL;
  readonly clock: Clock;
  /** Told when the worker fails, since it may have no call to reject. */
  report(error: unknown): void;
}

type State =
  | { readonly is: 'starting'; thread?: Thread }
  | { readonly is: 'running'; readonly thread: Thread }
  | { readonly is: 'down'; readonly error: unknown; readonly until: number };

/** A warm store off the page's heap: SQLite in a worker's memory. Whatever it holds ends with the worker. */
export class SqlJsTier implements Tier {
  readonly name = 'sqlJs';
  readonly traits: TierTraits;
  readonly #options: SqlJsTierOptions;
  readonly #backlog: Backlog;
  #state: State | undefined;
  #pause = FIRST_PAUSE;
  #erasedThrough: Stamp | undefined;

  constructor(options: SqlJsTierOptions) {
    this.#options = options;
    this.#backlog = new Backlog(Math.min(BACKLOG_BYTES, options.maxBytes));
    this.traits = { onOverflow: true, maxAge: options.maxAge };
  }

  get isRunning(): boolean {
    return this.#state?.is === 'running';
  }

  async get(keys: readonly string[]): Promise<readonly (Uint8Array | undefined)[]> {
    const thread = this.#wantThread();
    const now = this.#options.clock.now();
    if (!thread) return keys.map((key) => this.#backlog.get(key, now));
    return unpack(await thread.call((api) => api.get(keys, now)));
  }

  async set(records: readonly TierRecord[]): Promise<void> {
    const thread = this.#wantThread();
    if (thread) await thread.set(records, this.#options.clock.now());
    else for (const record of records) this.#backlog.set(record);
  }

  /** Never starts a worker, and succeeds when it is down: then there is nothing to erase. */
  async erase(erasure: Erasure, cursor?: string): Promise<string | undefined> {
    if (this.#state?.is === 'running') return this.#state.thread.call((api) => api.erase(erasure, cursor));
    this.#backlog.erase(erasure);
    return undefined;
  }

  async finishErasure(through: Stamp): Promise<void> {
    this.#erasedThrough = through;
  }

  async erasedThrough(): Promise<Stamp | undefined> {
    return this.#erasedThrough;
  }

  async usage(): Promise<TierUsage> {
    if (this.#state?.is === 'running') return this.#state.thread.call((api) => api.usage());
    return this.#backlog.usage();
  }

  async close(): Promise<void> {
    this.#goDown(new ClosedError('The cache is closed.'), Infinity);
  }

  /** The worker if it is ready. Starts it if need be, and throws while it is down. */
  #wantThread(): Thread | undefined {
    const state = this.#state;
    if (state?.is === 'running') return state.thread;
    if (state?.is === 'down' && this.#options.clock.now() < state.until) throw state.error;
    if (state?.is !== 'starting') void this.#start();
    return undefined;
  }

  async #start(): Promise<void> {
    const { maxBytes, workerUrl, clock, report } = this.#options;
    const starting: State = { is: 'starting' };
    let current: State = starting;
    this.#state = starting;
    const fail = (error: unknown) => {
      if (this.#state !== current) return;
      this.#goDown(error, clock.now() + this.#pause);
      this.#pause = Math.min(this.#pause * 4, LONGEST_PAUSE);
      report(error);
    };
    try {
      const { Thread, builtInWorkerUrl } = await import('./thread.js');
      const url = workerUrl ?? (await builtInWorkerUrl());
      if (this.#state !== starting) return;
      const thread = new Thread(url, fail);
      starting.thread = thread;
      await thread.open(maxBytes);
      if (this.#state !== starting) return;
      // The backlog is posted in this same step, so the worker has it before any later erasure.
      current = { is: 'running', thread };
      this.#state = current;
      await thread.set(this.#backlog.takeAll(), clock.now());
      this.#pause = FIRST_PAUSE;
    } catch (error) {
      fail(error);
    }
  }

  #goDown(error: unknown, until: number): void {
    if (this.#state?.is !== 'down') this.#state?.thread?.stop(error);
    this.#state = { is: 'down', error, until };
    this.#backlog.takeAll();
  }
}
