export const DEFAULT_TOP_K = 10;

/**
 * The version in a vector retriever's keys. Approximate answers are stored, and must not reach a retriever
 * that asks for a higher quality.
 */
export const vectorVersion = (version: string | undefined, topK = DEFAULT_TOP_K, minOverlap = 1): string =>
  JSON.stringify([version, topK, minOverlap]);
