import { fingerprint } from '../entry/fingerprint.js';
import type { Capacity, EvictionPolicy, Evictor } from './eviction/policy.js';

interface Slot<Value> {
  readonly key: string;
  readonly value: Value;
  readonly bytes: number;
  ticket: unknown;
}

/** A map that stays within a capacity, evicting whatever its policy says. */
export class BoundedMap<Value> {
  bytes = 0;
  readonly #slots = new Map<string, Slot<Value>>();
  readonly #evictor: Evictor<Slot<Value>>;

  constructor(
    readonly capacity: Capacity,
    policy: EvictionPolicy,
    /** Called for each value that leaves or is too large to enter; `evicted` if that was for lack of room. */
    private readonly onLeave: (value: Value, evicted: boolean) => void = () => {},
  ) {
    this.#evictor = policy.create(capacity);
  }

  get size(): number {
    return this.#slots.size;
  }

  get(key: string): Value | undefined {
    const slot = this.#slots.get(key);
    if (slot === undefined) return undefined;
    this.#evictor.hit(slot.ticket);
    return slot.value;
  }

  /** Like `get`, but does not count as a use. */
  peek(key: string): Value | undefined {
    return this.#slots.get(key)?.value;
  }

  set(key: string, value: Value, bytes: number): void {
    this.delete(key);
    if (bytes > this.capacity.maxBytes) {
      this.onLeave(value, true);
      return;
    }
    const slot: Slot<Value> = { key, value, bytes, ticket: undefined };
    slot.ticket = this.#evictor.add(slot, fingerprint(key) | 0, bytes);
    this.#slots.set(key, slot);
    this.bytes += bytes;
    while (this.bytes > this.capacity.maxBytes || this.#slots.size > this.capacity.maxEntries) {
      const victim = this.#evictor.evict();
      if (victim === undefined) break;
      this.#drop(victim, true);
    }
  }

  delete(key: string): void {
    const slot = this.#slots.get(key);
    if (slot === undefined) return;
    this.#evictor.remove(slot.ticket);
    this.#drop(slot, false);
  }

  /** Safe to change the map during; ends even if the map keeps growing. */
  *entries(): Generator<{ readonly key: string; readonly value: Value }> {
    let left = this.#slots.size;
    for (const slot of this.#slots.values()) {
      if (left-- === 0) return;
      yield slot;
    }
  }

  clear(): void {
    for (const key of this.#slots.keys()) this.delete(key);
  }

  #drop(slot: Slot<Value>, evicted: boolean): void {
    this.#slots.delete(slot.key);
    this.bytes -= slot.bytes;
    this.onLeave(slot.value, evicted);
  }
}
