import { dot, unitVector } from '../../entry/vectors.js';
import { refuse } from '../../support/options.js';
import type { VectorHit } from '../vector-hits.js';
import type { Neighbour } from './neighbours.js';
import type { Candidate, Pool } from './pools.js';

/** The best candidates of some pools for another question. */
export interface Ranking {
  readonly top: readonly { readonly pool: Pool; readonly place: number; readonly cosine: number }[];
  /** The larger, the less likely that anything outside the pools belongs in `top`. From 0 up, nothing can. */
  readonly margin: number;
}

/** More than this between a hit's `cosine` and that of its `vector` is no rounding. */
const DISAGREEMENT = 0.05;

/** The hits with unit vectors, and with cosines worked out as `rank` does. */
export function candidatesOf(hits: readonly VectorHit[], question: Float32Array): Candidate[] {
  return hits.map((hit) => {
    const name = "With similar, each hit's vector";
    const vector = unitVector(hit.vector, name);
    if (vector.length !== question.length) refuse(name, `${question.length} numbers long`, vector.length);
    const cosine = dot(question, vector);
    if (Math.abs(cosine - hit.cosine) > DISAGREEMENT)
      refuse("Each hit's cosine", `that of its vector with the query's (${cosine.toFixed(3)})`, hit.cosine);
    return { ...hit, vector, cosine };
  });
}

const angleOf = (cosine: number) => Math.acos(Math.max(-1, Math.min(cosine, 1)));

/**
 * A pool holds everything within some angle of its question. The margin is by how much the best of those caps
 * covers the one around the new question that holds its top k.
 */
export function rank(neighbours: readonly Neighbour<Pool>[], question: Float32Array, topK: number): Ranking {
  const top: Ranking['top'][number][] = [];
  // One pool may hold a vector twice, for two copies of a text. Across pools, it is the same hit.
  const firstSeenIn = new Map<unknown, Pool>();
  for (const { item: pool } of neighbours) {
    for (let place = 0; place < pool.vectors.length; place++) {
      const vector = pool.vectors[place] as Pool['vectors'][number];
      if ((firstSeenIn.get(vector) ?? pool) !== pool) continue;
      firstSeenIn.set(vector, pool);
      const cosine = dot(question, vector.data);
      if (cosine <= (top[topK - 1]?.cosine ?? -2)) continue;
      top.splice(top.findLastIndex((other) => other.cosine >= cosine) + 1, 0, { pool, place, cosine });
      top.splice(topK);
    }
  }
  const covered = Math.max(...neighbours.map(({ item, cosine }) => angleOf(item.cutoff) - angleOf(cosine)));
  return { top, margin: covered - angleOf(top.at(-1)?.cosine ?? -1) };
}

/** The share of `truth` that `answer` holds. The cosine tells the chunks of one document apart. */
export function overlapOf(answer: readonly VectorHit[], truth: readonly VectorHit[]): number {
  const nameOf = ({ documentId, cosine }: VectorHit) => `${cosine} ${documentId}`;
  const given = new Set(answer.map(nameOf));
  return truth.filter((hit) => given.has(nameOf(hit))).length / Math.max(truth.length, answer.length);
}
