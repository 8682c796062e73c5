import { createCache } from 'ragtier';
import type { About, Answer } from '../protocol.js';
import { api } from './api.js';

export const about = await api<About>('about');

export const cache = createCache({
  name: about.cacheName,
  feed: '/api/changes',
  // Far less than an application would keep, so that you can watch answers move down to sql.js.
  memory: { maxEntries: 4 },
});

export const search = cache.retriever(
  'passages',
  (question, _params, { signal }) => api<Answer>('search', { question }, { signal }),
  { documents: (answer) => answer.passages.map((passage) => passage.document) },
);
