import { Embeddings, type EmbeddingsInterface } from '@langchain/core/embeddings';
import type { Cache } from '../create-cache.js';
import { toNumbers } from '../entry/vectors.js';
import type { Embedder, EmbedderOptions } from '../retrieval/embedder.js';
import { implementing, label } from '../support/options.js';

export interface CachedEmbeddingsOptions extends EmbedderOptions {
  cache: Cache;
  /** Names the model and any setting that alters its vectors. LangChain has no common way to ask. */
  model: string;
}

const checkEmbeddings = implementing<EmbeddingsInterface>('embedQuery', 'embedDocuments');

/** Any `Embeddings`, cached text by text. Queries and documents are kept apart: many models embed them differently. */
export class CachedEmbeddings extends Embeddings {
  readonly #queries: Embedder;
  readonly #documents: Embedder;

  constructor(embeddings: EmbeddingsInterface, { cache, model, ...options }: CachedEmbeddingsOptions) {
    super({});
    checkEmbeddings(embeddings, 'The embeddings');
    label(model, 'model');
    this.#documents = cache.embedder(
      `${model} documents`,
      (texts) => embeddings.embedDocuments(texts),
      options,
    );
    // Each query is a request of its own, so the origin's limits must count it as one.
    this.#queries = cache.embedder(
      `${model} queries`,
      async ([text]) => [await embeddings.embedQuery(text as string)],
      { ...options, batchSize: 1 },
    );
  }

  async embedDocuments(texts: string[]): Promise<number[][]> {
    return (await this.#documents(texts)).map(toNumbers);
  }

  async embedQuery(text: string): Promise<number[]> {
    const [vector] = await this.#queries([text]);
    return toNumbers(vector as Float32Array);
  }
}
