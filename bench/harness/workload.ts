// What every side is asked, and the right answers. It runs in Node and in browsers.
import type { Corpus } from './corpus.ts';
import { range } from './timing.ts';

export interface Chunk {
  docId: string;
  position: number;
  score: number;
  title: string;
  text: string;
}

export interface Workload<Value = unknown> {
  keyOf(n: number): string;
  /** Builds the key's value anew. */
  answer(key: string): Value;
  citedBy(value: Value): string[];
}

export const pick = <Item>(items: readonly Item[], n: number) => items[n % items.length] as Item;

/** V8 keeps a slice or a sum of strings as a view. Text that came over a network is flat. */
export const flat = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

const DOCUMENTS = 2000;
export const documentId = (n: number) => `doc-${n % DOCUMENTS}`;

export const citedBy = (result: Chunk[]) => result.map((chunk) => chunk.docId);

/** Ten chunks from ten of 2,000 documents: about 6 kB as JSON, with chunks of the default length. */
export function searchResults({ text, questions }: Corpus, chunkLength = 500): Workload<Chunk[]> {
  const chunks = range(DOCUMENTS).map((n) => {
    const start = (n * 7919) % (text.length - chunkLength);
    const cut = (length: number) => text.slice(start, start + length).replace(/\p{Surrogate}/gu, ' ');
    return flat({ docId: documentId(n), title: cut(24), text: cut(chunkLength) });
  });
  return {
    keyOf: (n) => `${n} ${pick(questions, n)}`,
    answer(key) {
      const n = Number.parseInt(key, 10);
      return range(10).map((rank) => {
        const { docId, title, text } = pick(chunks, n + rank * 199);
        return { docId, position: n, score: 1 / (1.1 + rank + (n % 97) / 97), title, text };
      });
    },
    citedBy,
  };
}

export const vectorOf = (n: number, length = 1536) =>
  Float32Array.from({ length }, (_, i) => Math.sin(n * length + i) / 28);

/** Indexes below `size`, the one of rank r drawn in proportion to r^-exponent. Always the same. */
export function zipf(size: number, exponent: number, draws: number): Uint32Array {
  let total = 0;
  const bounds = Float64Array.from({ length: size }, (_, rank) => (total += (rank + 1) ** -exponent));
  let seed = 1;
  return Uint32Array.from({ length: draws }, () => {
    seed = (seed * 48_271) % 0x7fff_ffff;
    const point = (seed / 0x7fff_ffff) * total;
    let [low, high] = [0, size - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((bounds[middle] as number) < point) low = middle + 1;
      else high = middle;
    }
    return low;
  });
}
