import type { Erasure, TierRecord, TierUsage } from '@ragtier/core';
import { coveredBy } from '../covered-by.js';

/** Holds the first writes on the page while the worker starts, so that no call has to wait for it. */
export class Backlog {
  readonly #records = new Map<string, TierRecord>();
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get(key: string, now: number): Uint8Array | undefined {
    const record = this.#records.get(key);
    return record && record.keepUntil > now ? record.bytes : undefined;
  }

  set(record: TierRecord): void {
    this.#delete(record.key);
    if (this.#bytes + record.bytes.length > this.#maxBytes) return;
    this.#records.set(record.key, record);
    this.#bytes += record.bytes.length;
  }

  erase(erasure: Erasure): void {
    for (const { key } of [...this.#records.values()].filter(coveredBy(erasure))) this.#delete(key);
  }

  usage(): TierUsage {
    return { entries: this.#records.size, bytes: this.#bytes };
  }

  takeAll(): TierRecord[] {
    const records = [...this.#records.values()];
    this.#records.clear();
    this.#bytes = 0;
    return records;
  }

  #delete(key: string): void {
    this.#bytes -= this.#records.get(key)?.bytes.length ?? 0;
    this.#records.delete(key);
  }
}
