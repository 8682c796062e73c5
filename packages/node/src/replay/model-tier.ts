import type { Tier, TierRecord, TierTraits } from '@ragtier/core';

export interface ModelTierOptions {
  readonly name: string;
  readonly maxBytes: number;
  readonly traits?: TierTraits;
  sizeOf(key: number): number;
  now(): number;
}

interface Held extends Pick<TierRecord, 'bytes' | 'keepUntil'> {
  readonly size: number;
}

/** Eviction goes down to this share of the bound, so that it need not sweep on every write. */
const FULL = 0.97;

/** Stands for Redis or a file in a replay: it holds only headers, and counts each at its result's size. */
export class ModelTier implements Tier {
  readonly name: string;
  readonly traits: TierTraits | undefined;
  /** Least recently used first. Keys are the trace's numbers. */
  readonly #records = new Map<number, Held>();
  #bytes = 0;

  constructor(private readonly options: ModelTierOptions) {
    this.name = options.name;
    this.traits = options.traits;
  }

  async get(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    return keys.map((key) => {
      const record = this.#take(Number(key));
      if (!record || record.keepUntil <= this.options.now()) return undefined;
      this.#put(Number(key), record);
      return record.bytes;
    });
  }

  async set(records: readonly TierRecord[]): Promise<void> {
    const { maxBytes, sizeOf } = this.options;
    for (const { key, bytes, keepUntil } of records) {
      this.#take(Number(key));
      this.#put(Number(key), { bytes, keepUntil, size: sizeOf(Number(key)) });
    }
    if (this.#bytes <= maxBytes) return;
    this.#dropExpired();
    for (const key of this.#records.keys()) {
      if (this.#bytes <= maxBytes * FULL) break;
      this.#take(key);
    }
  }

  async usage(): Promise<{ bytes: number }> {
    this.#dropExpired();
    return { bytes: this.#bytes };
  }

  // A query log has no changes, so nothing is ever erased.
  readonly erase = async () => undefined;
  readonly finishErasure = async () => {};
  readonly erasedThrough = async () => undefined;
  readonly close = async () => {};

  #put(key: number, record: Held): void {
    this.#records.set(key, record);
    this.#bytes += record.size;
  }

  #take(key: number): Held | undefined {
    const record = this.#records.get(key);
    if (record && this.#records.delete(key)) this.#bytes -= record.size;
    return record;
  }

  #dropExpired(): void {
    const now = this.options.now();
    this.#records.forEach(({ keepUntil }, key) => {
      if (keepUntil <= now) this.#take(key);
    });
  }
}
