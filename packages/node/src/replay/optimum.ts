/** A set of positions in a log that finds its greatest in a few steps: each level has a bit for each word below. */
class PositionSet {
  readonly #levels: Uint32Array[] = [];

  constructor(positions: number) {
    let words = positions;
    do {
      words = Math.ceil(words / 32);
      this.#levels.push(new Uint32Array(words));
    } while (words > 1);
  }

  add(position: number): void {
    let bit = position;
    for (const level of this.#levels) {
      const word = level[bit >>> 5] as number;
      level[bit >>> 5] = word | (1 << (bit & 31));
      if (word !== 0) return;
      bit >>>= 5;
    }
  }

  /** Says whether it was there. */
  delete(position: number): boolean {
    let bit = position;
    for (const level of this.#levels) {
      const word = level[bit >>> 5] as number;
      const mask = 1 << (bit & 31);
      if ((word & mask) === 0) return false;
      level[bit >>> 5] = word ^ mask;
      if ((word ^ mask) !== 0) break;
      bit >>>= 5;
    }
    return true;
  }

  /** The set must not be empty. */
  greatest(): number {
    return this.#levels.reduceRight((at, level) => at * 32 + 31 - Math.clz32(level[at] as number), 0);
  }
}

/** For each request, the position of the next one for its key, or 0 if there is none. */
function findNextUses(keys: Int32Array | Uint32Array): Uint32Array {
  let greatestKey = 0;
  for (const key of keys) {
    if (key < 0) throw new RangeError(`Key ids count up from 0, but one is ${key}.`);
    if (key > greatestKey) greatestKey = key;
  }
  const upcoming = new Uint32Array(greatestKey + 1);
  const nextUses = new Uint32Array(keys.length);
  for (let position = keys.length - 1; position >= 0; position--) {
    const key = keys[position] as number;
    nextUses[position] = upcoming[key] as number;
    upcoming[key] = position;
  }
  return nextUses;
}

/** A cached key is known by the position of its next use. One that has none is not worth a place. */
function countHits(nextUses: Uint32Array, capacity: number): number {
  const awaited = new PositionSet(nextUses.length);
  let size = 0;
  let hits = 0;
  for (let position = 0; position < nextUses.length; position++) {
    if (awaited.delete(position)) {
      hits++;
      size--;
    }
    const nextUse = nextUses[position];
    if (!nextUse) continue;
    awaited.add(nextUse);
    if (size + 1 > capacity) awaited.delete(awaited.greatest());
    else size++;
  }
  return hits;
}

/**
 * The most hits that any cache of each capacity, in entries, could score: Belady's rule, which gives up the key
 * needed furthest ahead, even the one just loaded. `keys` has an id for each request, counted up from 0.
 * It needs about four bytes for each request and four for each id.
 */
export function optimalHits(keys: Int32Array | Uint32Array, capacities: readonly number[]): number[] {
  const nextUses = findNextUses(keys);
  return capacities.map((capacity) => countHits(nextUses, capacity));
}
