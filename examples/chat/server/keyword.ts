import MiniSearch from 'minisearch';
import type { Cache } from 'ragtier';
import type { Passage } from '../protocol.js';
import { type Engine, PASSAGES_PER_ANSWER } from './engine.js';
import { textOf } from './passages.js';

const STOP_WORDS = new Set(
  `a about an and are as at be by can do does for from how i in is it me my of on or say should that the this
   to what when where which who why with you`.split(/\s+/),
);
const words = new Intl.Segmenter(undefined, { granularity: 'word' });
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

const tokenize = (text: string) =>
  text
    .split(/[^\p{L}\p{M}\p{N}]+/u)
    .flatMap((run) => (UNSPACED_SCRIPT.test(run) ? Array.from(words.segment(run), (w) => w.segment) : run));

/** Full-text search with MiniSearch. */
export function keywordEngine(cache: Cache): Engine {
  const index = new MiniSearch({
    fields: ['heading', 'text'],
    storeFields: ['passage'],
    tokenize,
    processTerm: (term) => (STOP_WORDS.has(term.toLowerCase()) ? null : term.normalize().toLowerCase()),
    searchOptions: { boost: { heading: 2 }, prefix: (term) => term.length > 2, fuzzy: 0.15 },
  });
  const indexed = new Map<string, object[]>();

  const search = cache.retriever(
    'passages',
    (question): Passage[] =>
      index
        .search(question)
        .slice(0, PASSAGES_PER_ANSWER)
        .map((hit) => hit.passage),
    { documents: (passages) => passages.map((passage) => passage.document) },
  );

  return {
    name: 'MiniSearch',
    search: (question) => search.lookup(question),
    async index(documents) {
      for (const [id, passages] of documents) {
        const rows = passages.map((passage, at) => ({
          id: `${id}#${at}`,
          heading: passage.heading,
          text: textOf(passage),
          passage,
        }));
        index.removeAll(indexed.get(id) ?? []);
        index.addAll(rows);
        if (rows.length > 0) indexed.set(id, rows);
        else indexed.delete(id);
      }
      return undefined;
    },
  };
}
