import type { Entry } from '../entry/entry.js';
import { copyValue, freezeValue, weighValue } from '../entry/value/index.js';
import { BoundedMap } from './bounded-map.js';
import type { Capacity, EvictionPolicy } from './eviction/policy.js';

export interface MemorySettings extends Capacity {
  readonly policy: EvictionPolicy;
  readonly maxAge: number;
  /** For a simulation, whose entries stand for larger ones. */
  readonly weigh?: (entry: Entry) => number;
}

/** What an entry costs the heap besides its bytes and its key: its record, buffer, slot and ticket. */
const ENTRY_OVERHEAD = 900;
/** A tiny entry is nearly all heap, which the collector lets grow to several times what is live. */
const LEAST_ENTRY_SIZE = 2048;
const DECODED_OVERHEAD = 200;
/** Decoded values may take this share of `maxBytes`, on top of it. */
const DECODED_SHARE = 0.25;
/** With that share used up, only an entry this hot displaces another, or all would take turns for nothing. */
const HITS_TO_DISPLACE = 16;

/** What an entry counts for against `maxBytes`. */
export const memoryCost = (bytes: number, keyLength: number): number =>
  Math.max(bytes + 2 * keyLength + ENTRY_OVERHEAD, LEAST_ENTRY_SIZE);

/** Gives each caller a value that no other can alter: a copy, or one that is frozen right through. */
export function decodeForCaller(entry: Entry, frozen: boolean): unknown {
  const value = entry.decode();
  if (frozen) freezeValue(value);
  return value;
}

/** The top tier. It holds bytes, which keep the heap quiet, and the hottest values decoded as well. */
export class Memory {
  readonly entries: BoundedMap<Entry>;
  readonly #decoded = new Set<Entry>();
  #decodedRoom: number;

  constructor(
    private readonly settings: MemorySettings,
    private readonly frozen: boolean,
    onEvict: (entry: Entry) => void,
  ) {
    this.#decodedRoom = settings.maxBytes * DECODED_SHARE;
    this.entries = new BoundedMap(settings, settings.policy, (entry, evicted) => {
      entry.inMemoryUntil = 0;
      this.#forgetDecoded(entry);
      if (evicted) onEvict(entry);
    });
  }

  put(key: string, entry: Entry, now: number): void {
    if (this.entries.peek(key) !== entry) {
      entry.ownBytes();
      entry.inMemoryUntil = now + this.settings.maxAge;
      this.entries.set(
        key,
        entry,
        this.settings.weigh?.(entry) ?? memoryCost(entry.bytes.length, key.length),
      );
    }
  }

  valueOf(entry: Entry): unknown {
    const decoded = entry.decoded ?? this.#keepDecoded(entry);
    if (!decoded) return decodeForCaller(entry, this.frozen);
    if (decoded.frozen) return decoded.value;
    const copy = copyValue(decoded.value);
    if (this.frozen) freezeValue(copy);
    return copy;
  }

  #keepDecoded(entry: Entry): Entry['decoded'] {
    if (entry.inMemoryUntil === 0 || ++entry.reads < this.#readsToKeep(entry)) return undefined;
    const value = entry.decode();
    // Small objects weigh ten times their bytes, which shows only once they are decoded.
    entry.decodedSize ||= entry.bytes.length + DECODED_OVERHEAD + weighValue(value);
    if (entry.reads < this.#readsToKeep(entry)) return undefined;
    for (const oldest of this.#decoded) {
      if (entry.decodedSize <= this.#decodedRoom) break;
      this.#forgetDecoded(oldest);
    }
    entry.decoded = { value, frozen: this.frozen && freezeValue(value) };
    this.#decoded.add(entry);
    this.#decodedRoom -= entry.decodedSize;
    return entry.decoded;
  }

  #readsToKeep(entry: Entry): number {
    const size = entry.decodedSize || entry.bytes.length + DECODED_OVERHEAD;
    if (size > this.settings.maxBytes * DECODED_SHARE) return Number.POSITIVE_INFINITY;
    // Most entries are read once or twice, and a copy would be wasted on them.
    return size > this.#decodedRoom ? HITS_TO_DISPLACE : this.frozen ? 1 : 3;
  }

  #forgetDecoded(entry: Entry): void {
    if (!entry.decoded) return;
    this.#decoded.delete(entry);
    this.#decodedRoom += entry.decodedSize;
    entry.decoded = undefined;
    entry.reads = 0;
  }
}
