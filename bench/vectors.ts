// Measures exact invalidation and similar questions on real embeddings, against a brute-force search.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { dot, unitVector } from '../packages/core/src/entry/vectors.js';
import { createCache, vectorRetriever } from '../packages/core/src/index.js';
import { Neighbours } from '../packages/core/src/retrieval/similar/neighbours.js';
import { manualClock } from '../packages/core/src/testing/manual-clock.js';
import { BruteForce, type Item, readItems, shuffled } from './vectors/data.ts';

const usage = `Usage: node bench/setup.js && RAGTIER_DATA=<folder> npx tsx bench/vectors.ts [--json] [part...]

The parts are ingestion, banking77, xquad and lookUp. Without any, all are run.
<folder>/corpus holds banking77.jsonl, xquad-en.docs.jsonl and xquad-en.queries.jsonl, with a "text" on each line.`;

const topK = 5;
const SEEDS = [1, 2, 3, 4, 5];
const BANKING_DOCUMENTS = 1500;

const mean = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0) / numbers.length;
const rounded = (number: number) => Number(number.toFixed(3));
const quantile = (numbers: number[], share: number) =>
  rounded(numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length * share)] as number);
const idsOf = (hits: { documentId: number }[]) => hits.map((hit) => hit.documentId);

/** 100,000 requests of Zipf 0.9. The index starts with 500 documents, and gains one every 100 requests. */
async function ingestion(items: Item[], withVectors: boolean) {
  const clock = manualClock();
  const all = shuffled(items, clock.random);
  const [waiting, questions] = [all.slice(0, BANKING_DOCUMENTS), all.slice(BANKING_DOCUMENTS)];
  const index = new BruteForce(waiting.splice(0, 500), questions);
  const cache = createCache({ name: 'bench', clock, indexLag: 0 });
  const search = vectorRetriever(cache, 'docs', { ...index.origin, topK });
  let total = 0;
  const weightUpTo = questions.map((_, rank) => {
    total += (rank + 1) ** -0.9;
    return total;
  });
  let wrongAnswers = 0;
  for (const document of waiting) {
    for (let request = 0; request < 100; request++) {
      const drawn = clock.random() * total;
      const question = questions[weightUpTo.findIndex((weight) => weight >= drawn)] as Item;
      const answer = idsOf(await search(question.text));
      if (answer.join() !== idsOf(index.nearest(question, topK)).join()) wrongAnswers++;
    }
    const id = index.documents.push(document) - 1;
    await (withVectors ? cache.documents.added(id, { vectors: [document.vector] }) : cache.expireAll());
  }
  await cache.close();
  return { originCalls: cache.stats().loads, wrongAnswers };
}

/** Each question is asked once, of a cold cache. Checks and learning count as origin calls. */
async function similarQuestions(documents: Item[], questions: Item[], seed: number) {
  const index = new BruteForce(documents, questions);
  const cache = createCache({ name: 'bench', clock: manualClock({ seed }) });
  const search = vectorRetriever(cache, 'docs', { ...index.origin, topK, similar: true });
  const overlaps: number[] = [];
  for (const question of questions) {
    const { value, similar } = await search.lookup(question.text);
    const truth = idsOf(index.nearest(question, topK));
    if (similar) overlaps.push(idsOf(value).filter((id) => truth.includes(id)).length / topK);
  }
  await cache.close();
  return {
    seed,
    questions: questions.length,
    served: rounded(1 - cache.stats().loads / questions.length),
    overlap: rounded(mean(overlaps)),
    whollyRight: rounded(mean(overlaps.map((overlap) => Number(overlap === 1)))),
  };
}

/** There are too few real questions, so each here is a blend of two, cut to 384 dimensions. */
async function lookUp(items: Item[]) {
  const clock = manualClock();
  const pick = () => (items[Math.floor(clock.random() * items.length)] as Item).vector;
  const blends = Array.from({ length: 11_000 }, (_, i): Item => {
    const [most, some] = [pick(), pick()];
    const blend = most.slice(0, 384).map((x, at) => x + 0.6 * (some[at] as number));
    return { text: `question ${i}`, vector: unitVector(blend, 'A blend') };
  });
  const [cached, asked] = [blends.slice(0, 10_000), blends.slice(10_000)];

  const neighbours = new Neighbours<Item>();
  for (const item of cached) neighbours.add(item);
  const foundNearest = asked.slice(0, 300).map(({ vector }) => {
    const best = Math.max(...cached.map((item) => dot(vector, item.vector)));
    return Number(neighbours.near(vector)[0]?.cosine === best);
  });

  const index = new BruteForce(cached.slice(0, 300), blends);
  const cache = createCache({ name: 'bench', clock });
  const search = vectorRetriever(cache, 'docs', { ...index.origin, topK, similar: { maxBytes: '128MB' } });
  await search.warm(cached.map(({ text }) => text));
  const { entries, bytes = 0 } = search.similarStats() ?? {};
  const times: number[] = [];
  const cpuTimes: number[] = [];
  for (const { text } of asked) {
    const started = performance.now();
    const cpuBefore = process.cpuUsage();
    if (!(await search.lookup(text)).similar) continue;
    const { user, system } = process.cpuUsage(cpuBefore);
    times.push(performance.now() - started);
    cpuTimes.push((user + system) / 1000);
  }
  await cache.close();
  return {
    entries,
    megabytes: Math.round(bytes / 2 ** 20),
    foundNearest: rounded(mean(foundNearest)),
    answers: times.length,
    medianMs: quantile(times, 0.5),
    cpuMs: rounded(mean(cpuTimes)),
  };
}

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const folder = process.env.RAGTIER_DATA ?? '';
const read = (name: string) => readItems(join(folder, 'corpus', `${name}.jsonl`));

async function forEachSeed(split: (random: () => number) => [documents: Item[], questions: Item[]]) {
  const rows = [];
  for (const seed of SEEDS) rows.push(await similarQuestions(...split(manualClock({ seed }).random), seed));
  return rows;
}

const parts: Record<string, () => Promise<object>> = {
  async ingestion() {
    const items = await read('banking77');
    return { versionBump: await ingestion(items, false), vectors: await ingestion(items, true) };
  },
  async banking77() {
    const items = await read('banking77');
    return forEachSeed((random) => {
      const all = shuffled(items, random);
      return [all.slice(0, BANKING_DOCUMENTS), all.slice(BANKING_DOCUMENTS)];
    });
  },
  async xquad() {
    const [passages, questions] = [await read('xquad-en.docs'), await read('xquad-en.queries')];
    return forEachSeed((random) => [passages, shuffled(questions, random)]);
  },
  lookUp: async () => [await lookUp(await read('banking77'))],
};

if (!folder || positionals.some((name) => !Object.hasOwn(parts, name))) {
  console.error(usage);
  process.exit(2);
}
const report: Record<string, object> = {};
for (const [name, run] of Object.entries(parts)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  report[name] = await run();
  if (values.json) continue;
  console.log(name);
  console.table(report[name]);
}
if (values.json) console.log(JSON.stringify(report, undefined, 2));
