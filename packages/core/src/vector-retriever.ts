import { type Cache, engineOf } from './create-cache.js';
import type { VectorHit } from './retrieval/vector-hits.js';
import {
  createVectorRetriever,
  type VectorRetriever,
  type VectorRetrieverOptions,
} from './retrieval/vector-retriever.js';

/**
 * A retriever for a search by cosine. A document change that lists its `vectors` outdates only the results that
 * one of them could enter. Not a method of the cache, so that a bundle without it carries none of it.
 */
export const vectorRetriever = <Hit extends VectorHit, Params extends { topK: number } = { topK: number }>(
  cache: Cache,
  name: string,
  options: VectorRetrieverOptions<Params, Hit>,
): VectorRetriever<Params, Hit> => createVectorRetriever(engineOf(cache), name, options ?? {});
