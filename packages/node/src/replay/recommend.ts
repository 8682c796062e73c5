import { formatBytes, formatDuration, formatShare, sizeOption } from '../cli/format.js';
import type { Setup } from './simulate.js';
import type { Run, Study, WhatIf } from './study.js';

export interface Recommendation {
  readonly setup: Setup;
  /** A call to `createCache`. */
  readonly code: string;
  readonly reasons: readonly string[];
  readonly result: Run;
}

/** A difference of less than this share of requests is not worth more memory, or leaving a default. */
const WORTH_HAVING = 0.01;
/** Instances that wait on one another's loads meet in Redis, which a replay does not show. */
const LEAST_PROBATION = 0.1;
const LEAST_FILE = 64 * 2 ** 20;

/** The first run that scores within `slack` of the best. */
function firstNearBest(runs: readonly WhatIf[], score: (run: Run) => number, slack: number) {
  const best = Math.max(...runs.map(score));
  return runs.find((run) => score(run) >= best - slack);
}

function codeFor(setup: Setup): string {
  const url = 'process.env.REDIS_URL';
  const hasProbation = setup.sqliteBytes > 0 && !setup.promoteAfter;
  const redis = hasProbation
    ? `${url} ? { connection: ${url}, probation: ${setup.probation} } : false`
    : `${url} || false`;
  const options = [
    "name: 'kb'",
    `ttl: ${Number.isFinite(setup.ttl) ? `'${formatDuration(setup.ttl, true)}'` : 'Infinity'}`,
    `memory: { maxBytes: '${sizeOption(setup.memoryBytes)}' }`,
    `redis: ${setup.redisBytes > 0 ? redis : 'false'}`,
    `sqlite: ${setup.sqliteBytes > 0 ? `{ maxBytes: '${sizeOption(setup.sqliteBytes)}' }` : 'false'}`,
    ...(setup.promoteAfter ? [`placement: promoteAfter(${setup.promoteAfter})`] : []),
  ];
  return `createCache({\n${options.map((option) => `  ${option},\n`).join('')}});`;
}

/** The cheapest settings that give nearly all there is to gain. How old a result may be is the user's choice. */
export async function recommend(given: Setup, { whatIf, result, tryOut }: Study): Promise<Recommendation> {
  const fromMemory = (run: Run) => run.shares.memory;
  const memory = firstNearBest(whatIf.memoryBytes, fromMemory, WORTH_HAVING) as WhatIf;
  const probations = whatIf.probation.filter((run) => run.value >= LEAST_PROBATION);
  const probation = firstNearBest(probations, (run) => -run.originCalls, result.originCalls * WORTH_HAVING);
  // What a threshold spares memory it may cost in loads, so those count double.
  const placement = firstNearBest(
    whatIf.promoteAfter,
    (run) => fromMemory(run) - 2 * run.shares.origin,
    WORTH_HAVING,
  );
  const roomyFile = Math.max(LEAST_FILE, 2 ** Math.ceil(Math.log2(2 * result.sqlitePeakBytes)));
  const setup: Setup = {
    ...given,
    memoryBytes: memory.value,
    probation: probation?.value ?? given.probation,
    promoteAfter: placement?.value ?? 0,
    sqliteBytes: given.sqliteBytes > 0 ? roomyFile : 0,
  };
  const expected = await tryOut(setup);

  const reasons = [`memory: the smallest size tried that is within a point of the most hits in memory.`];
  if (probation && !setup.promoteAfter) {
    reasons.push(
      `probation: the shortest, from ${LEAST_PROBATION} up, that is within 1% of the fewest origin calls.`,
    );
  }
  if (setup.promoteAfter) reasons.push('placement: this threshold beats the default by over a point.');
  if (setup.sqliteBytes > 0) reasons.push('sqlite: room for at least twice the most that the file held.');
  if (setup.redisBytes > 0) {
    reasons.push(
      `Redis held up to ${formatBytes(expected.redisPeakBytes)} of results. Allow more for its keys and index.`,
    );
  }
  const longer = whatIf.ttl.find(
    (run) => run.value > given.ttl && run.originCalls < result.originCalls * 0.9,
  );
  if (longer) {
    const saving = formatShare(1 - longer.originCalls / result.originCalls);
    reasons.push(
      `ttl is left as given. If you report every document change, '${formatDuration(longer.value, true)}' saves up to ${saving} of origin calls.`,
    );
  }
  return { setup, code: codeFor(setup), reasons, result: expected };
}
