/** What is remembered of a key that has left. Both counters are kept modulo 2^32. */
export interface Ghost {
  readonly lastUsed: number;
  readonly heat: number;
  /** The id of the region that evicted it, below 4. */
  readonly region: number;
  /** That region's count of evictions when it left. */
  readonly departure: number;
}

const wordsPerSlot = 4;
const fewestSlotsPerEntry = 3;
const slotsPerEntry = 5;
const heatScale = 2 ** 20;

/**
 * Recently departed keys, in one slot for each hash. A newcomer overwrites whoever had its slot, so old ghosts
 * fade with no bookkeeping. A lost or mistaken ghost misranks one entry and does no other harm.
 */
export class Ghosts {
  #words = new Uint32Array(0);

  /** The table follows `entries`, the number now in the store: a byte limit does not tell it beforehand. */
  remember(hash: number, ghost: Ghost, entries: number): void {
    if (this.#words.length < entries * fewestSlotsPerEntry * wordsPerSlot) {
      // Starting afresh is rare, and unlike rehashing it causes no pause.
      this.#words = new Uint32Array(entries * slotsPerEntry * wordsPerSlot);
    }
    const at = this.#locate(hash);
    this.#words[at] = hash;
    this.#words[at + 1] = ghost.lastUsed;
    this.#words[at + 2] = ghost.departure;
    // Rounded up past zero, which marks an empty slot.
    this.#words[at + 3] = ((ghost.heat * heatScale + 1) << 2) | ghost.region;
  }

  take(hash: number): Ghost | undefined {
    const at = this.#locate(hash);
    const packed = this.#words[at + 3];
    if (!packed || this.#words[at] !== hash >>> 0) return undefined;
    this.#words[at + 3] = 0;
    return {
      lastUsed: this.#words[at + 1] as number,
      departure: this.#words[at + 2] as number,
      heat: (packed >>> 2) / heatScale,
      region: packed & 3,
    };
  }

  #locate(hash: number): number {
    const fraction = (Math.imul(hash, 0x9e3779b1) >>> 0) / 2 ** 32;
    return Math.floor(fraction * (this.#words.length / wordsPerSlot)) * wordsPerSlot;
  }
}
