import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/programs.js';

const data = process.env.RAGTIER_DATA;

export const corpusName = data ? 'XQuAD' : "fastify's docs";
export const withoutChinese = !data && 'needs RAGTIER_DATA, a folder with corpus/xquad-zh.*.jsonl';

export interface Corpus {
  readonly text: string;
  readonly questions: readonly string[];
}

function xquad(folder: string, language: string): Corpus {
  const texts = (kind: string): string[] =>
    readFileSync(join(folder, `corpus/xquad-${language}.${kind}.jsonl`), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).text);
  return { text: texts('docs').join('\n'), questions: texts('queries') };
}

function fastifyDocs(): Corpus {
  const folder = join(root, 'node_modules/fastify/docs');
  const text = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.md'))
    .sort()
    .map((file) => readFileSync(join(folder, file), 'utf8'))
    .join('\n');
  return { text, questions: text.match(/(?<=^#+ ).+/gm) ?? [] };
}

export const readCorpus = (language: 'en' | 'zh' = 'en') => (data ? xquad(data, language) : fastifyDocs());
