import { fingerprint, memoryCost } from '@ragtier/core/backend';

/** A log with its text boiled away: about 12 bytes a request and 16 a key. Keys are numbered from 0. */
export interface Trace {
  /** The key of each request, oldest first. */
  readonly keys: Uint32Array;
  /** When each request came, in ms. */
  readonly times: Float64Array;
  /** By key: its fingerprint, the bytes of its result, and what it costs in memory. */
  readonly hashes: Float64Array;
  readonly sizes: Uint32Array;
  readonly costs: Uint32Array;
}

/** A typed array that grows. */
export class Column<Values extends Uint32Array | Float64Array> {
  length = 0;
  values: Values;

  constructor(private readonly Kind: new (length: number) => Values) {
    this.values = new Kind(1024);
  }

  push(value: number): void {
    if (this.length === this.values.length) {
      const old = this.values;
      this.values = new this.Kind(Math.ceil(old.length * 1.5));
      this.values.set(old);
    }
    this.values[this.length++] = value;
  }

  get filled(): Values {
    return this.values.subarray(0, this.length) as Values;
  }
}

/** Numbers keys by their 53-bit fingerprints, since a `Map` of ten million texts would not fit. */
export class TraceBuilder {
  readonly #keys = new Column(Uint32Array);
  readonly #hashes = new Column(Float64Array);
  readonly #sizes = new Column(Uint32Array);
  readonly #costs = new Column(Uint32Array);
  /** Open addressing: each slot holds a key's number plus one. */
  #slots = new Uint32Array(1024);

  get requests(): number {
    return this.#keys.length;
  }

  /** A key's result counts as the largest that the log gives for it, whichever way the log is sorted. */
  add(key: string, size: number): void {
    const hash = fingerprint(key);
    const slot = this.#find(hash);
    if (this.#slots[slot] === 0) {
      this.#hashes.push(hash);
      this.#sizes.push(0);
      this.#costs.push(0);
      this.#slots[slot] = this.#hashes.length;
    }
    const id = (this.#slots[slot] as number) - 1;
    this.#keys.push(id);
    if (size >= (this.#sizes.values[id] as number)) {
      this.#sizes.values[id] = size;
      this.#costs.values[id] = memoryCost(size, key.length);
    }
    if (this.#hashes.length > this.#slots.length * 0.7) this.#grow();
  }

  /** `times` are in the order of the calls to `add`, and may be rearranged. */
  finish(times: Float64Array): Trace {
    const byKey = { hashes: this.#hashes.filled, sizes: this.#sizes.filled, costs: this.#costs.filled };
    return { ...oldestFirst(this.#keys.filled, times), ...byKey };
  }

  #find(hash: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const held = this.#slots[slot] as number;
      if (held === 0 || this.#hashes.values[held - 1] === hash) return slot;
    }
  }

  #grow(): void {
    this.#slots = new Uint32Array(this.#slots.length * 2);
    this.#hashes.filled.forEach((hash, id) => {
      this.#slots[this.#find(hash)] = id + 1;
    });
  }
}

function oldestFirst(keys: Uint32Array, times: Float64Array): Pick<Trace, 'keys' | 'times'> {
  const at = (index: number) => times[index] as number;
  // Reversed before any sorting, so that requests within one second of a newest-first log are reversed too.
  if (at(0) > at(times.length - 1)) {
    keys.reverse();
    times.reverse();
  }
  if (times.every((time, index) => index === 0 || at(index - 1) <= time)) return { keys, times };
  const order = keys.map((_, index) => index).sort((a, b) => at(a) - at(b) || a - b);
  return { keys: order.map((index) => keys[index] as number), times: times.sort() };
}

/** Every request for about `rate` of the keys. A cache of `rate` times the size misses `rate` times as often. */
export function sampleOf(trace: Trace, rate: number): Trace {
  if (rate >= 1) return trace;
  const isChosen = (key: number) => (trace.hashes[key] as number) < rate * 2 ** 53;
  const numbers = new Uint32Array(trace.hashes.length);
  let chosen = 0;
  for (let key = 0; key < numbers.length; key++) if (isChosen(key)) numbers[key] = chosen++;
  const hashes = new Float64Array(chosen);
  const sizes = new Uint32Array(chosen);
  const costs = new Uint32Array(chosen);
  const keys = new Column(Uint32Array);
  const times = new Column(Float64Array);
  trace.keys.forEach((key, index) => {
    if (!isChosen(key)) return;
    const number = numbers[key] as number;
    hashes[number] = trace.hashes[key] as number;
    sizes[number] = trace.sizes[key] as number;
    costs[number] = trace.costs[key] as number;
    keys.push(number);
    times.push(trace.times[index] as number);
  });
  return { keys: keys.filled, times: times.filled, hashes, sizes, costs };
}

export function meanOf(values: Uint32Array): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
