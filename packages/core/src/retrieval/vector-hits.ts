import type { DocumentId } from '../cache/entry-options.js';
import type { Vector } from '../entry/vectors.js';
import { refuse } from '../support/options.js';

/** What a vector search gives for each match, with any fields of your own. */
export interface VectorHit {
  /** The id by which `cache.documents` calls name it. For a chunk, that is its document's. */
  readonly documentId: DocumentId;
  /** With the query's vector. Convert a distance or a rescaled score first. */
  readonly cosine: number;
  /** Needed when `context.withVectors` is true. Callers never get it. */
  readonly vector?: Vector | undefined;
}

/** A compressed index reports cosines that are off by about this much. */
const SLACK = 0.01;

/** Distances, or another ranking, would make the cutoff wrong and so keep old results alive. */
export function checkHits(reply: unknown): readonly VectorHit[] {
  if (!Array.isArray(reply)) refuse('What search gives', 'a list of hits', reply);
  let lowest = 1;
  for (const hit of reply) {
    const { documentId, cosine } = hit ?? {};
    if (documentId === undefined || documentId === null) refuse("Each hit's documentId", 'given', documentId);
    if (typeof cosine !== 'number' || !(Math.abs(cosine) <= 1 + SLACK))
      refuse("Each hit's cosine", 'from -1 to 1', cosine);
    if (cosine > lowest + SLACK)
      refuse("Each hit's cosine", `at most ${lowest}, as the nearest come first`, cosine);
    lowest = Math.min(lowest, cosine);
  }
  return reply;
}

/** The cosine that a new vector needs to enter the hits. Any vector can enter a list that is not full. */
export const cutoffOf = (hits: readonly VectorHit[], topK: number): number =>
  hits.length < topK ? -1 : hits.reduce((lowest, { cosine }) => Math.min(lowest, cosine), 1);

export const withoutVector = ({ vector: _, ...hit }: VectorHit): VectorHit => hit;

export const documentsOf = (hits: unknown): DocumentId[] =>
  (hits as readonly VectorHit[]).map((hit) => hit.documentId);
