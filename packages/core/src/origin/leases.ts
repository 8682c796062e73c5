import { backoff, chunks, ignore } from '../support/async.js';
import { Batcher } from '../support/batcher.js';
import { type Cancel, systemClock } from '../support/clock.js';
import type { Guard } from '../support/guard.js';
import type { Platform } from '../support/platform.js';
import type { Grant, Lock } from './lock.js';

// Leases run out in the store, by real time, so these timers do not use the cache's clock.
const LEASE_MS = 2000;
const RENEW_MS = 500;
const LONGEST_POLL_MS = 200;
const BATCH = 256;

/** This instance's leases: taken and released in batches, and renewed for as long as they are held. */
export class Leases {
  /** Loads here can overlap on one name, so each lease has a count of holders. */
  readonly #held = new Map<string, number>();
  readonly #waiters = new Map<string, Set<() => void>>();
  readonly #acquisitions: Batcher<string, Grant>;
  readonly #releases: Batcher<string, void>;
  #lastRelease: Promise<void> | undefined;
  #stopRenewing: Cancel | undefined;
  #watching = false;

  constructor(
    private readonly lock: Lock,
    private readonly guard: Guard,
    platform: Platform,
  ) {
    // When the store fails, everyone loads: a lease only saves work.
    this.#acquisitions = new Batcher(
      platform.endOfTick,
      (names) => guard.urgentWrite(() => lock.acquire(names, LEASE_MS)).catch(() => names.map(() => true)),
      BATCH,
    );
    this.#releases = new Batcher(
      platform.endOfTick,
      async (names) => {
        const free = names.filter((name) => !this.#held.has(name));
        if (guard.available && free.length > 0)
          await guard.background(() => lock.release(free)).catch(ignore);
        return [];
      },
      BATCH,
    );
  }

  get available(): boolean {
    return this.guard.available;
  }

  /** Never waits for another holder. Unless it gives `false`, call `release`. */
  async acquire(name: string): Promise<Grant> {
    if (!this.#watching) {
      this.#watching = true;
      this.lock.watch((released) => this.#wake(released));
    }
    const grant = !this.available || (await this.#acquisitions.add(name));
    if (!grant) return false;
    this.#held.set(name, (this.#held.get(name) ?? 0) + 1);
    this.#stopRenewing ??= systemClock.setTimer(this.#renew, RENEW_MS, true);
    return grant;
  }

  release(name: string): void {
    const holders = (this.#held.get(name) ?? 0) - 1;
    if (holders > 0) this.#held.set(name, holders);
    else if (this.#held.delete(name)) this.#lastRelease = this.#releases.add(name);
  }

  /** Resolves when the lease is worth trying again. */
  wait(name: string, attempt: number): Promise<void> {
    return new Promise((resolve) => {
      const waiters = this.#waiters.get(name) ?? new Set();
      const wake = () => {
        stopPolling();
        if (waiters.delete(wake) && waiters.size === 0) this.#waiters.delete(name);
        resolve();
      };
      const stopPolling = systemClock.setTimer(wake, backoff(attempt, 10, LONGEST_POLL_MS));
      this.#waiters.set(name, waiters.add(wake));
    });
  }

  /** Resolves when the releases so far have been sent. */
  released(): Promise<void> | undefined {
    return this.#lastRelease;
  }

  releaseAll(): Promise<void> | undefined {
    this.#stopRenewing?.();
    for (const name of this.#held.keys()) {
      this.#held.set(name, 1);
      this.release(name);
    }
    return this.released();
  }

  #wake(name: string): void {
    for (const wake of this.#waiters.get(name) ?? []) wake();
  }

  readonly #renew = () => {
    this.#stopRenewing = this.#held.size > 0 ? systemClock.setTimer(this.#renew, RENEW_MS, true) : undefined;
    if (!this.available) return;
    for (const names of chunks([...this.#held.keys()], BATCH)) {
      this.guard.background(() => this.lock.acquire(names, LEASE_MS)).catch(ignore);
    }
  };
}
