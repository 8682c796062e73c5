import { type CurvePoint, hitRatioCurve } from './curve.js';
import { type Outcome, type Setup, simulate, type TierName } from './simulate.js';
import { meanOf, sampleOf, type Trace } from './trace.js';

export interface Run extends Outcome {
  /** Shares of all requests, from 0 to 1. */
  readonly shares: Record<TierName | 'origin', number>;
}

/** A run with one setting changed to `value`. */
export type WhatIf = Run & { readonly value: number };

export interface Study {
  readonly result: Run;
  readonly curve: readonly CurvePoint[];
  readonly whatIf: Record<'memoryBytes' | 'ttl' | 'promoteAfter' | 'probation', readonly WhatIf[]>;
  readonly sampling: {
    /** The shares of keys that were played for `result`, and for the what-if runs. */
    readonly resultRate: number;
    readonly whatIfRate: number;
    /** The largest gap in any share between `result` and the same setup on the what-if sample, uncorrected. */
    readonly error: number;
  };
  tryOut(setup: Setup): Promise<Run>;
}

const MB = 2 ** 20;
const MINUTE = 60_000;

// How many requests each kind of run can afford.
const RESULT_BUDGET = 2_000_000;
const CURVE_BUDGET = 100_000;
const WHAT_IF_BUDGET = 15_000;
/** A hit in memory takes about this share of the time of any other request. */
const MEMORY_HIT_WORK = 0.05;
/** Below these a sample says little. */
const FEWEST_KEYS = 2000;
const FEWEST_IN_MEMORY = 20;

const scaled = (setup: Setup, rate: number): Setup => ({
  ...setup,
  memoryBytes: setup.memoryBytes * rate,
  redisBytes: setup.redisBytes * rate,
  sqliteBytes: setup.sqliteBytes * rate,
});

/** Memory gets whatever is left over: its hits come from a few hot keys, which no sample represents. */
function extrapolate(outcome: Outcome, factor: number, requests: number): Run {
  const { hits, originCalls } = outcome;
  const whole = (value: number) => Math.round(value * factor);
  const origin = Math.min(whole(originCalls), requests);
  const sqlite = Math.min(whole(hits.sqlite), requests - origin);
  const redis = Math.min(whole(hits.redis), requests - origin - sqlite);
  const memory = requests - origin - sqlite - redis;
  return {
    hits: { memory, redis, sqlite },
    originCalls: origin,
    shares: {
      memory: memory / requests,
      redis: redis / requests,
      sqlite: sqlite / requests,
      origin: origin / requests,
    },
    redisMeanBytes: whole(outcome.redisMeanBytes),
    redisPeakBytes: whole(outcome.redisPeakBytes),
    sqlitePeakBytes: whole(outcome.sqlitePeakBytes),
  };
}

/** Plays the setup, then variations on it. With `exact`, no run is sampled. */
export async function study(
  trace: Trace,
  setup: Setup,
  exact: boolean,
  onProgress: (step: string) => void,
): Promise<Study> {
  const requests = trace.keys.length;
  const leastMemory = FEWEST_IN_MEMORY * meanOf(trace.costs);
  const leastRate = exact ? 1 : FEWEST_KEYS / trace.hashes.length;
  const rateFor = (share: number) => Math.min(1, Math.max(share, leastRate, leastMemory / setup.memoryBytes));

  const resultRate = rateFor(RESULT_BUDGET / requests);
  const played = await simulate(sampleOf(trace, resultRate), scaled(setup, resultRate), (done) =>
    onProgress(`Replaying: ${Math.round(done * 100)}%`),
  );
  const result = extrapolate(played, 1 / resultRate, requests);

  const work = requests - result.hits.memory * (1 - MEMORY_HIT_WORK);
  const whatIfRate = rateFor(requests <= CURVE_BUDGET / 2 ? 1 : WHAT_IF_BUDGET / work);
  const sample = sampleOf(trace, whatIfRate);
  const outcomes = new Map<string, Outcome>(
    whatIfRate === resultRate ? [[JSON.stringify(setup), played]] : [],
  );
  async function play(variation: Setup): Promise<Outcome> {
    const name = JSON.stringify(variation);
    onProgress(`Trying other settings: ${outcomes.size + 1}`);
    const outcome = outcomes.get(name) ?? (await simulate(sample, scaled(variation, whatIfRate)));
    outcomes.set(name, outcome);
    return outcome;
  }
  const check = await play(setup);
  const { shares } = extrapolate(check, 1 / whatIfRate, requests);
  const gaps = Object.entries(shares).map(([name, share]) =>
    Math.abs(share - result.shares[name as TierName]),
  );
  // The luck of the sample is much the same in every run, so the factor that corrects one suits all.
  const factor = result.originCalls / Math.max(1, check.originCalls);
  const tryOut = async (variation: Setup) => extrapolate(await play(variation), factor, requests);

  async function vary(setting: keyof Study['whatIf'], values: number[]): Promise<WhatIf[]> {
    const runs: WhatIf[] = [];
    for (const value of [...new Set([setup[setting], ...values])].sort((a, b) => a - b)) {
      runs.push({ value, ...(await tryOut({ ...setup, [setting]: value })) });
    }
    return runs;
  }
  const hasRedis = setup.redisBytes > 0;
  const hasSqlite = setup.sqliteBytes > 0;
  const memories = [4, 16, 64, 256, 1024].map((size) => size * MB);
  const whatIf = {
    memoryBytes: await vary(
      'memoryBytes',
      memories.filter((bytes) => whatIfRate === 1 || bytes * whatIfRate >= leastMemory),
    ),
    ttl: await vary(
      'ttl',
      [5, 15, 60, 360, 1440].map((minutes) => minutes * MINUTE),
    ),
    promoteAfter: hasRedis || hasSqlite ? await vary('promoteAfter', [0, 1, 2, 3]) : [],
    // The bottom tier has no probation, and `promoteAfter` puts nothing on it.
    probation:
      hasRedis && hasSqlite && !setup.promoteAfter ? await vary('probation', [0, 0.1, 0.25, 0.5, 1]) : [],
  };
  onProgress('Comparing eviction policies');
  const curve = hitRatioCurve(trace, Math.max(leastRate, CURVE_BUDGET / requests));
  return { result, curve, whatIf, sampling: { resultRate, whatIfRate, error: Math.max(...gaps) }, tryOut };
}
