import { type Cache, vectorRetriever } from 'ragtier';
import type { Passage } from '../protocol.js';
import { type Engine, PASSAGES_PER_ANSWER } from './engine.js';
import { embedWithModel, MODEL } from './model.js';
import { textOf } from './passages.js';
import { progressBar } from './terminal.js';

const PASSAGES_PER_STEP = 16;

/** The model's vectors have length 1, so their dot product is their cosine. */
function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

/** Search by meaning: the question's vector against every passage's. */
export function denseEngine(cache: Cache): Engine {
  const index = new Map<string, { passage: Passage; vector: Float32Array }[]>();

  // The index is never saved. A start rebuilds it, and these vectors then come from SQLite.
  const embed = cache.embedder('embeddings', embedWithModel, { version: MODEL, batchSize: 8 });
  const modelCalls = () => cache.stats().retrievers.embeddings?.loads ?? 0;

  const search = vectorRetriever(cache, 'passages', {
    embed,
    version: MODEL,
    topK: PASSAGES_PER_ANSWER,
    search: (question, { topK }) =>
      [...index.values()]
        .flat()
        .map(({ passage, vector }) => ({
          passage,
          documentId: passage.document,
          cosine: cosine(question, vector),
        }))
        .sort((a, b) => b.cosine - a.cosine)
        .slice(0, topK),
  });

  async function embedAll(passages: Passage[]): Promise<Map<Passage, Float32Array>> {
    const texts = passages.map((passage) => `${passage.heading}\n${textOf(passage)}`);
    const show = progressBar('Embedding', texts.length);
    const callsBefore = modelCalls();
    const vectors: Float32Array[] = [];
    while (vectors.length < texts.length) {
      vectors.push(...(await embed(texts.slice(vectors.length, vectors.length + PASSAGES_PER_STEP))));
      if (modelCalls() > callsBefore) show(vectors.length);
    }
    return new Map(vectors.map((vector, at) => [passages[at] as Passage, vector]));
  }

  return {
    name: MODEL,
    async search(question) {
      const found = await search.lookup(question);
      return { ...found, value: found.value.map((hit) => hit.passage) };
    },
    async index(documents) {
      const vectors = await embedAll([...documents.values()].flat());
      const vectorOf = (passage: Passage) => vectors.get(passage) as Float32Array;
      for (const [id, passages] of documents) {
        if (passages.length === 0) index.delete(id);
        else
          index.set(
            id,
            passages.map((passage) => ({ passage, vector: vectorOf(passage) })),
          );
      }
      return new Map(Array.from(documents, ([id, passages]) => [id, passages.map(vectorOf)]));
    },
  };
}
