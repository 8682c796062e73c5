// With these, a full filter passes 0.3% of unknown ids.
const BITS_PER_ID = 12;
const PROBES = 8;

/** A Bloom filter of fingerprints, which are hashes already: their two halves choose the bits. */
export class BloomFilter {
  #count = 0;
  readonly #words: Int32Array;

  constructor(private readonly capacity: number) {
    this.#words = new Int32Array(Math.ceil((capacity * BITS_PER_ID) / 32));
  }

  get isOverfull(): boolean {
    return this.#count > this.capacity;
  }

  add(fingerprint: number): void {
    if (!this.#probe(fingerprint, true)) this.#count++;
  }

  mayHave(fingerprint: number): boolean {
    return this.#probe(fingerprint, false);
  }

  /** Tells whether all of the fingerprint's bits were set. */
  #probe(fingerprint: number, sets: boolean): boolean {
    const bits = this.#words.length * 32;
    const step = Math.floor(fingerprint / 2 ** 32) + 1;
    let bit = (fingerprint >>> 0) % bits;
    let present = true;
    for (let i = 0; i < PROBES; i++, bit = (bit + step + i) % bits) {
      const word = this.#words[bit >>> 5] as number;
      const mask = 1 << (bit & 31);
      if (word & mask) continue;
      if (!sets) return false;
      this.#words[bit >>> 5] = word | mask;
      present = false;
    }
    return present;
  }
}
