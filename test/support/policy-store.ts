import type { Capacity, EvictionPolicy, Evictor } from '../../packages/core/src/index.js';

/** The least that drives an eviction policy as a store does. Keys are integers, and serve as their own hashes. */
export class PolicyStore {
  readonly entries = new Map<number, { ticket: unknown; bytes: number }>();
  readonly evictor: Evictor<number>;
  readonly #capacity: Capacity;
  #bytes = 0;

  constructor(policy: EvictionPolicy, capacity: Partial<Capacity>) {
    this.#capacity = { maxBytes: Infinity, maxEntries: Infinity, ...capacity };
    this.evictor = policy.create(this.#capacity);
  }

  /** Reads each key, adding it if it is missing, and gives the share that hit. */
  replay(keys: Iterable<number>, sizeOf: (key: number) => number = () => 1): number {
    let requests = 0;
    let hits = 0;
    for (const key of keys) {
      const entry = this.entries.get(key);
      requests++;
      if (entry) {
        hits++;
        this.evictor.hit(entry.ticket);
      } else this.set(key, sizeOf(key));
    }
    return hits / requests;
  }

  set(key: number, bytes = 1): void {
    this.delete(key);
    this.entries.set(key, { ticket: this.evictor.add(key, key, bytes), bytes });
    this.#bytes += bytes;
    while (this.#bytes > this.#capacity.maxBytes || this.entries.size > this.#capacity.maxEntries) {
      const victim = this.evictor.evict();
      if (victim === undefined || !this.#drop(victim))
        throw new Error(`Evicted ${victim}, which is not stored.`);
    }
  }

  delete(key: number): void {
    const entry = this.#drop(key);
    if (entry) this.evictor.remove(entry.ticket);
  }

  #drop(key: number) {
    const entry = this.entries.get(key);
    this.entries.delete(key);
    this.#bytes -= entry?.bytes ?? 0;
    return entry;
  }
}
