import type { Document } from '../protocol.js';
import { passagesOf, textOf } from './passages.js';

export const FASTIFY_QUESTIONS = [
  'How do I enable logging?',
  'How do I set a custom error handler?',
  'What is the default bodyLimit?',
];

/** Up to three questions, from the headings or else the first words of documents across the corpus. */
export function questionsAbout(documents: Map<string, Document>): string[] {
  const topics = [...documents]
    .filter((_, at) => at % Math.ceil(documents.size / 20) === 0)
    .flatMap(([id, { text }]) => passagesOf(id, text).slice(0, 3))
    .map((passage) => passage.heading.split(' › ').at(-1) || textOf(passage).split(/\s+/, 5).join(' '))
    .map((topic) => topic.slice(0, 80));
  const distinct = [...new Set(topics)];
  const spread = new Set([0, 1, 2].flatMap((n) => distinct[Math.floor((n * distinct.length) / 3)] ?? []));
  return Array.from(spread, (topic) => (topic.endsWith('?') ? topic : `What about “${topic}”?`));
}
