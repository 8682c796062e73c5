import { manualClock } from '@ragtier/core/testing';

export function cosineOf(a, b) {
  let [product, aa, bb] = [0, 0, 0];
  for (let i = 0; i < a.length; i++) {
    product += a[i] * b[i];
    aa += a[i] ** 2;
    bb += b[i] ** 2;
  }
  return product / Math.sqrt(aa * bb);
}

export const idsOf = (hits) => hits.map((hit) => hit.documentId);

/** A seeded corpus of vectors in clusters, with a brute-force search and a model that knows the questions made here. */
export function vectorSpace({ documents = 200, dimensions = 16, topics = 10, seed = 1 } = {}) {
  const { random } = manualClock({ seed });
  const around = (center, spread) => center.map((x) => x + spread * (random() - 0.5));
  const centers = Array.from({ length: topics }, () => around(Array(dimensions).fill(0), 1));
  const point = () => around(centers[Math.floor(random() * topics)], 0.6);
  const corpus = new Map(Array.from({ length: documents }, (_, i) => [`d${i}`, point()]));
  const questions = new Map();

  const nearest = (vector, topK) =>
    Array.from(corpus, ([documentId, own]) => ({ documentId, cosine: cosineOf(vector, own), vector: own }))
      .sort((a, b) => b.cosine - a.cosine)
      .slice(0, topK);

  return {
    corpus,
    random,
    around,
    point,
    nearest,
    vectorOf: (text) => questions.get(text),
    /** A text that has not been asked before. */
    question(vector = point()) {
      const text = `question ${questions.size}`;
      questions.set(text, vector);
      return text;
    },
    truth: (text, topK = 5) => idsOf(nearest(questions.get(text), topK)),
    embed: async (texts) => texts.map((text) => questions.get(text)),
    search: async (vector, { topK }) => nearest(vector, topK),
  };
}
