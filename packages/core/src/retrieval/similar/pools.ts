import type { Engine } from '../../cache/engine.js';
import type { Moment } from '../../changes/changes.js';
import { type Entry, UNTOUCHED } from '../../entry/entry.js';
import { decodeValue, encodeValue } from '../../entry/value/index.js';
import { pacer } from '../../support/async.js';
import type { VectorHit } from '../vector-hits.js';
import { type Neighbour, Neighbours } from './neighbours.js';
import { Shelf, type Shelved } from './shelf.js';

/** A hit with its unit vector. */
export interface Candidate extends VectorHit {
  readonly vector: Float32Array;
}

/** The candidates that the origin gave for one question. */
export interface Pool {
  readonly key: string;
  /** Only pools of one group may answer for each other. */
  readonly group: string;
  /** The question's unit vector, and its cosine with the last candidate. */
  readonly vector: Float32Array;
  readonly cutoff: number;
  /** When the load began. */
  readonly start: Moment;
  /** Holds no value. It cites every candidate, and says when the pool expires. */
  readonly entry: Entry;
  readonly vectors: readonly Shelved<Float32Array>[];
  readonly fields: readonly Shelved<Uint8Array>[];
}

const POOL_OVERHEAD = 1500;

const sizeOf = ({ key, group, vector, entry, vectors }: Pool) =>
  POOL_OVERHEAD +
  2 * (key.length + group.length) +
  vector.byteLength +
  entry.bytes.length +
  16 * vectors.length;

/** The pools of one retriever, in this process only. The least recently used make room. */
export class Pools {
  readonly #byKey = new Map<string, Pool>();
  readonly #groups = new Map<string, Neighbours<Pool>>();
  readonly #vectors: Shelf<Float32Array>;
  readonly #fields: Shelf<Uint8Array>;
  #ownBytes = 0;

  constructor(
    private readonly engine: Engine,
    private readonly maxBytes: number,
  ) {
    this.#vectors = new Shelf(engine.platform);
    this.#fields = new Shelf(engine.platform);
    engine.sweeps.add(() => this.#sweep());
    engine.closers.add(() => {
      for (const pool of this.#byKey.values()) this.#delete(pool);
    });
  }

  get size(): number {
    return this.#byKey.size;
  }

  get bytes(): number {
    return this.#ownBytes + this.#vectors.bytes + this.#fields.bytes;
  }

  /** Throws if a candidate cannot be stored. */
  add(about: Omit<Pool, 'vectors' | 'fields'>, candidates: readonly Candidate[]): void {
    // 1. a load begins; 2. a candidate is removed, and the pools are swept; 3. the load would bring it back.
    if (this.engine.isClosed || !this.#isLive(about)) return;
    const encoded = candidates.map((hit) => {
      const { vector: _, ...fields } = { ...hit, cosine: 0 };
      return encodeValue(fields, this.engine.platform);
    });
    const pool: Pool = {
      ...about,
      vectors: candidates.map(({ vector }) => this.#vectors.keep(vector)),
      fields: encoded.map((bytes) => this.#fields.keep(bytes)),
    };
    const replaced = this.#byKey.get(pool.key);
    if (replaced) this.#delete(replaced);
    const group = this.#groups.get(pool.group) ?? new Neighbours();
    this.#groups.set(pool.group, group);
    group.add(pool);
    this.#byKey.set(pool.key, pool);
    this.#ownBytes += sizeOf(pool);
    for (const oldest of this.#byKey.values()) {
      if (this.bytes <= this.maxBytes && this.#isLive(oldest)) break;
      this.#delete(oldest);
    }
  }

  /** Up to `count` fresh pools of other questions, nearest first. */
  near({ key, group, vector }: Pick<Pool, 'key' | 'group' | 'vector'>, count: number): Neighbour<Pool>[] {
    const found: Neighbour<Pool>[] = [];
    for (const neighbour of this.#groups.get(group)?.near(vector) ?? []) {
      const { item } = neighbour;
      if (!this.#isLive(item) || this.engine.changes.judge(item.entry) !== UNTOUCHED) this.#delete(item);
      else if (item.key !== key && found.push(neighbour) === count) break;
    }
    return found;
  }

  hitAt(pool: Pool, place: number, cosine: number): VectorHit {
    const { data } = pool.fields[place] as Shelved<Uint8Array>;
    return { ...(decodeValue(data, 0, this.engine.platform) as VectorHit), cosine };
  }

  touch(pool: Pool): void {
    if (this.#byKey.delete(pool.key)) this.#byKey.set(pool.key, pool);
  }

  #delete(pool: Pool): void {
    this.#byKey.delete(pool.key);
    const group = this.#groups.get(pool.group);
    group?.delete(pool);
    if (group?.size === 0) this.#groups.delete(pool.group);
    for (const vector of pool.vectors) this.#vectors.release(vector);
    for (const fields of pool.fields) this.#fields.release(fields);
    this.#ownBytes -= sizeOf(pool);
  }

  #isLive({ entry }: Pick<Pool, 'entry'>): boolean {
    return this.engine.clock.now() < entry.expiresAt && !this.engine.changes.drops(entry);
  }

  async #sweep(): Promise<void> {
    const pace = pacer(this.engine.platform);
    for (const [i, key] of [...this.#byKey.keys()].entries()) {
      const pool = this.#byKey.get(key);
      if (pool && !this.#isLive(pool)) this.#delete(pool);
      if (i % 64 === 63) await pace();
    }
  }
}
