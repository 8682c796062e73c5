import { dot, unitVector } from '../../entry/vectors.js';
import { refuse } from '../../support/options.js';
import type { VectorHit } from '../vector-hits.js';
import type { Neighbour } from './neighbours.js';
import type { Candidate, Pool } from './pools.js';

/** A pool's best candidates for another question. */
export interface Ranking {
  readonly pool: Pool;
  readonly top: readonly { readonly place: number; readonly cosine: number }[];
  /** The larger, the less likely that anything outside the pool belongs in `top`. */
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

const sine = (cosine: number) => Math.sqrt(Math.max(1 - cosine ** 2, 1e-9));

/**
 * A vector just outside the pool has the cosine `cutoff * cosine + sin(cutoff) * sin(cosine) * x` with the new
 * question, for some x from -1 to 1 that is usually near 0. The margin is the x that it needs to enter the top.
 */
export function rank({ item: pool, cosine }: Neighbour<Pool>, question: Float32Array, topK: number): Ranking {
  const top = pool.vectors
    .map(({ data }, place) => ({ place, cosine: dot(question, data) }))
    .sort((a, b) => b.cosine - a.cosine)
    .slice(0, topK);
  const last = top.at(-1)?.cosine ?? -1;
  return { pool, top, margin: (last - pool.cutoff * cosine) / (sine(pool.cutoff) * sine(cosine)) };
}

/** The share of `truth` that `answer` holds. The cosine tells the chunks of one document apart. */
export function overlapOf(answer: readonly VectorHit[], truth: readonly VectorHit[]): number {
  const nameOf = ({ documentId, cosine }: VectorHit) => `${cosine} ${documentId}`;
  const given = new Set(answer.map(nameOf));
  return truth.filter((hit) => given.has(nameOf(hit))).length / Math.max(truth.length, answer.length);
}
