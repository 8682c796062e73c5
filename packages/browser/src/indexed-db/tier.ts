import type { Clock, Erasure, Stamp, Tier, TierRecord, TierTraits, TierUsage } from '@ragtier/core';
import { Catalog, LISTINGS_PER_PAGE, sizeOf, totalsFrom } from './catalog.js';
import { chunks } from './chunks.js';
import { type Database, isOverQuota } from './database.js';
import { eraseStep } from './erasure.js';
import { Eviction, sweep } from './eviction.js';
import { hasNumbers, type StoredEntry, TIER_STORES } from './schema.js';

/** Values are cloned on the page's thread, so each transaction takes only a few milliseconds' worth. */
const BYTES_PER_WRITE = 512 * 1024;
const FIRST_UPKEEP = 5000;
const UPKEEP_INTERVAL = 60_000;
const SMALLEST_BUDGET = 2 ** 20;

export interface IndexedDbTierOptions {
  readonly maxBytes: number;
  readonly maxAge?: number;
  readonly clock: Clock;
}

/** The tier that outlives the page, shared by the tabs of an origin. */
export class IndexedDbTier implements Tier {
  readonly name = 'indexedDB';
  readonly traits: TierTraits;
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #eviction = new Eviction();
  #maxBytes: number;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #cancelUpkeep: (() => void) | undefined;
  #isClosed = false;

  constructor(database: Database, { maxBytes, maxAge, clock }: IndexedDbTierOptions) {
    this.#database = database;
    this.#maxBytes = maxBytes;
    this.#clock = clock;
    this.traits = { maxAge };
  }

  async get(keys: readonly string[]): Promise<readonly (Uint8Array | undefined)[]> {
    this.#planUpkeep(FIRST_UPKEEP);
    const entries = await this.#database.mending(TIER_STORES, () => this.#database.getEach('entries', keys));
    const now = this.#clock.now();
    return keys.map((key, index) => {
      const entry = entries[index];
      if (!isEntry(entry) || entry.keepUntil <= now) return undefined;
      this.#eviction.noteHit(key, entry.page);
      return new Uint8Array(entry.bytes);
    });
  }

  set(records: readonly TierRecord[]): Promise<void> {
    this.#planUpkeep(FIRST_UPKEEP);
    return this.#inOrder(async () => {
      const fitting = records.filter((record) => sizeOf(record) <= this.#maxBytes);
      const bounds = { count: LISTINGS_PER_PAGE, bytes: Math.min(BYTES_PER_WRITE, this.#maxBytes / 8) };
      try {
        for (const chunk of chunks(fitting, sizeOf, bounds)) await this.#store(chunk);
        // What a record left out was meant to replace must not be served in its stead.
        const leftOut = records.filter((record) => sizeOf(record) > this.#maxBytes).map(({ key }) => key);
        if (leftOut.length > 0) await this.#edit((catalog) => catalog.dropKeys(leftOut, () => true));
      } catch (error) {
        if (isOverQuota(error)) await this.#backOff();
        throw error;
      }
    });
  }

  async erase(erasure: Erasure, cursor = '0'): Promise<string | undefined> {
    return (await this.#remove((catalog) => eraseStep(catalog, erasure, Number(cursor))))?.toString();
  }

  async finishErasure(through: Stamp): Promise<void> {
    await this.#inOrder(() =>
      this.#database.write(['notes'], (transaction) =>
        transaction.objectStore('notes').put(through, 'erasedThrough'),
      ),
    );
  }

  async erasedThrough(): Promise<Stamp | undefined> {
    const stamp = await this.#note('erasedThrough');
    return hasNumbers<Stamp>(stamp, 'epoch', 'position') ? stamp : undefined;
  }

  async usage(): Promise<TierUsage> {
    const { entries = 0, bytes = 0 } = totalsFrom(await this.#note('totals')) ?? {};
    return { entries, bytes };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#cancelUpkeep?.();
    this.#database.close();
  }

  #note(key: 'totals' | 'erasedThrough'): Promise<unknown> {
    return this.#database.read(['notes'], (transaction) => transaction.objectStore('notes').get(key));
  }

  /** With one write transaction at a time, a read waits for that one at most. */
  #inOrder<T>(write: () => Promise<T>): Promise<T> {
    const result = this.#lastWrite.then(write);
    this.#lastWrite = result.catch(() => {});
    return result;
  }

  #edit<T>(work: (catalog: Catalog) => Promise<T>): Promise<T> {
    const edit = () => this.#database.write(TIER_STORES, (transaction) => Catalog.edit(transaction, work));
    return this.#database.mending(TIER_STORES, edit);
  }

  /** Room is made in the transaction that uses it, so the bound holds however many tabs write. */
  async #store(records: readonly TierRecord[]): Promise<void> {
    const limit = Math.max(0, this.#maxBytes - records.reduce((sum, record) => sum + sizeOf(record), 0));
    const store = async (catalog: Catalog) => {
      const hasRoom = await this.#eviction.shrink(catalog, limit, this.#clock.now());
      if (hasRoom && records.length > 0) await catalog.add(records);
      return hasRoom;
    };
    while (!(await this.#edit(store)));
  }

  #remove<T>(step: (catalog: Catalog) => Promise<T>): Promise<T | undefined> {
    return this.#inOrder(() => this.#orEmpty(this.#edit(step)));
  }

  /** Removing some entries rewrites their pages, which the quota may forbid. Removing all never needs room. */
  async #orEmpty<T>(removal: Promise<T>): Promise<T | undefined> {
    try {
      return await removal;
    } catch (error) {
      if (!isOverQuota(error)) throw error;
      await this.#database.empty(TIER_STORES);
      return undefined;
    }
  }

  /** Browsers are slow to count freed space, so stay well under the quota for the rest of the visit. */
  async #backOff(): Promise<void> {
    const { bytes = 0 } = await this.usage();
    this.#maxBytes = Math.min(this.#maxBytes, Math.max(SMALLEST_BUDGET, bytes / 2));
    await this.#orEmpty(this.#store([]));
  }

  #planUpkeep(delay: number): void {
    if (this.#cancelUpkeep || this.#isClosed) return;
    const repeat = async (step: (catalog: Catalog) => Promise<boolean>) => {
      while (await this.#remove(step));
    };
    const upkeep = async () => {
      await repeat((catalog) => sweep(catalog, this.#clock.now()));
      await repeat((catalog) => this.#eviction.saveHits(catalog));
    };
    const again = () => {
      this.#cancelUpkeep = undefined;
      this.#planUpkeep(UPKEEP_INTERVAL);
    };
    // Whatever makes upkeep fail also fails the calls that are reported.
    this.#cancelUpkeep = this.#clock.setTimer(() => void upkeep().then(again, again), delay, true);
  }
}

const isEntry = (entry: unknown): entry is StoredEntry =>
  hasNumbers<StoredEntry>(entry, 'keepUntil', 'page') &&
  // Not `instanceof`: under a simulated DOM the buffer comes from another realm.
  Object.prototype.toString.call(entry.bytes) === '[object ArrayBuffer]';
