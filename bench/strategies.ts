// Plays the same searches through a cache under each strategy, at several rates of change.
import { parseArgs } from 'node:util';
import { createCache, type Strategy } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { formatDuration, formatShare, table } from '../packages/node/src/cli/format.js';
import { documentId, zipf } from './harness/workload.ts';

const usage = `Usage: npm run bench -- strategies [--json]

The clock is simulated and the workload seeded, so every run gives the same figures.`;

const STRATEGIES: Strategy[] = ['hybrid', 'active', 'versioned', 'ttl'];
const MINUTE = 60_000;
const CHANGES = [
  { kind: 'updated', every: 60 * MINUTE },
  { kind: 'updated', every: 10 * MINUTE },
  { kind: 'updated', every: MINUTE },
  { kind: 'updated', every: MINUTE / 6 },
  { kind: 'removed', every: MINUTE },
  { kind: 'added', every: MINUTE },
] as const;
const GAP = 500;
/** One `ttl`, which fills the cache and is not counted. */
const WARM_UP = (60 * MINUTE) / GAP;
const questions = zipf(2000, 1, 3 * WARM_UP);

async function hitRatio(strategy: Strategy, { kind, every }: (typeof CHANGES)[number]): Promise<number> {
  const clock = manualClock();
  const cache = createCache({ name: 'strategies', clock, strategy, indexLag: 0 });
  const search = cache.retriever(
    'faq',
    (query) => [0, 1, 2, 3, 4].map((rank) => documentId(Number(query) * 31 + rank * 199)),
    { documents: (ids) => ids },
  );
  let changes = 0;
  let hits = 0;
  for (const [index, question] of questions.entries()) {
    clock.advance(GAP);
    // A prime stride spreads the changes evenly over the documents.
    if ((index * GAP) % every === every / 2) await cache.documents[kind](documentId(++changes * 7919));
    const { source } = await search.lookup(String(question));
    if (index >= WARM_UP && source !== 'origin') hits++;
  }
  await cache.close();
  return hits / (questions.length - WARM_UP);
}

const { values } = parseArgs({ options: { json: { type: 'boolean' }, help: { type: 'boolean' } } });
if (values.help) console.log(usage);
else {
  const cases = [];
  for (const change of CHANGES) {
    const hits: Record<string, number> = {};
    for (const strategy of STRATEGIES) hits[strategy] = await hitRatio(strategy, change);
    cases.push({ ...change, hits });
  }
  const rows = cases.map(({ kind, every, hits }) => [
    `${kind} every ${formatDuration(every)}`,
    ...Object.values(hits).map(formatShare),
  ]);
  console.log(values.json ? JSON.stringify({ cases }, null, 2) : table([['Change', ...STRATEGIES], ...rows]));
}
