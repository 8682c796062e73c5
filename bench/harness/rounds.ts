import { type Case, type Figures, OURS } from './case.ts';
import { startProcess } from './processes.ts';
import type { Side } from './side.ts';

const WARM_UP_MS = 400;

export interface Pace {
  readonly rounds: number;
  readonly ms: number;
  readonly alone?: boolean;
  readonly profile?: boolean;
}

/** Each side's figures, round by round. Sides take turns, so that a busy moment falls on all of them. */
export async function runRounds(one: Case, pace: Pace): Promise<Record<string, Figures[]>> {
  const names = pace.alone ? [OURS] : Object.keys(one.sides);
  const sides = await Promise.all(
    names.map(async (name) => ({ name, figures: [] as Figures[], ...(await startProcess<Side>('side')) })),
  );
  const blame = (name: string) => (error: Error) => Promise.reject(new Error(`${name}: ${error.message}`));
  try {
    await Promise.all(
      sides.map(({ name, call }) => call((side) => side.prepare(one.name, name)).catch(blame(name))),
    );
    const rounds = Math.min(pace.rounds, one.rounds ?? pace.rounds);
    for (let round = one.rounds ? 1 : 0; round <= rounds; round++) {
      const profile = pace.profile && round > 0 ? one.name : undefined;
      for (const { name, call, figures } of round % 2 ? sides : sides.toReversed()) {
        const measured = await call((side) => side.round(round === 0 ? WARM_UP_MS : pace.ms, profile)).catch(
          blame(name),
        );
        if (round > 0) figures.push(measured);
      }
    }
    return Object.fromEntries(sides.map(({ name, figures }) => [name, figures]));
  } finally {
    await Promise.all(sides.map((side) => side.stop()));
  }
}
