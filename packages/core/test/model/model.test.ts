// `npm run test:model` is the long mode. MODEL_SEED and MODEL_STEPS explore further.
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { Follower } from '../../src/changes/follower.ts';
import { Mirror } from '../../src/changes/mirror.ts';
import { Entry } from '../../src/entry/entry.ts';
import { Violation } from './oracle.ts';
import { scenarios } from './scenario.ts';
import { Simulation, type Tally } from './simulation.ts';

const QUICK_STEPS = 20_000;
const STEPS = Number(process.env.MODEL_STEPS ?? QUICK_STEPS);
const SEED = Number(process.env.MODEL_SEED ?? 1);
const RUNS_PER_BATCH = 25;

/** Plays scenarios until `steps` are done, or one fails. */
async function explore(steps: number, shrinks: boolean) {
  const tally: Tally = { steps: 0 };
  const property = fc.asyncProperty(scenarios(300), (scenario) => new Simulation(scenario, tally).run());
  for (let batch = 0; tally.steps < steps; batch++) {
    const seed = SEED * 100_000 + batch;
    const run = await fc.check(property, {
      seed,
      numRuns: RUNS_PER_BATCH,
      unbiased: true,
      endOnFailure: !shrinks,
    });
    if (run.failed) return { tally, error: run.errorInstance, report: fc.defaultReportMessage(run) };
  }
  return { tally };
}

it(
  `keeps every guarantee through ${STEPS} random steps`,
  async () => {
    const { tally, error, report } = await explore(STEPS, true);
    if (error) throw new Error(report, { cause: error });
    if (STEPS > 100_000) console.info(tally);

    // A cache that always missed would keep them too.
    for (const source of ['memory', 'shared', 'disk'])
      expect(tally[source] / tally.lookups, `share of hits from ${source}`).toBeGreaterThan(0.04);
    expect(tally.origin / tally.lookups).toBeLessThan(0.6);
    for (const seen of ['stale', 'bruteForce', 'erasures', 'rejectedChanges'])
      expect(tally[seen], seen).toBeGreaterThan(STEPS / 1000);
  },
  120_000 + STEPS * 3,
);

describe('the model notices a cache without', () => {
  afterEach(() => void vi.restoreAllMocks());

  const removals = {
    'the stamp check': () => vi.spyOn(Mirror.prototype, 'drops').mockReturnValue(false),
    'the catch-up': () => vi.spyOn(Follower.prototype, 'isCurrent').mockReturnValue(true),
    // Every log then draws the same one.
    'the epoch': () => vi.spyOn(crypto, 'getRandomValues').mockImplementation((array) => array),
    'the vector check': () =>
      vi
        .spyOn(Entry.prototype, 'regions', 'get')
        .mockReturnValue([{ center: new Float32Array(2), cutoff: 1 }]),
    'the second meeting after indexLag': () =>
      vi.spyOn(Mirror.prototype, 'settling').mockReturnValue({ dropsAt: Infinity, outdatesAt: Infinity }),
  };

  it.each(Object.entries(removals))(
    '%s',
    async (_, remove) => {
      remove();
      const { error } = await explore(QUICK_STEPS, false);
      expect(error).toBeInstanceOf(Violation);
      expect(String(error)).toMatch(/A change is final|only what the origin would/);
    },
    120_000,
  );
});
