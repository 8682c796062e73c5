import { type Case, type Figures, OURS, type Row } from './case.ts';
import { quantile } from './timing.ts';

/** "Level" allows for the noise between rounds. */
export const LEVEL = 0.9;

function summarize(side: string, rounds: readonly Figures[], figure: string) {
  const measured = rounds.flatMap((figures) => figures[figure] ?? []);
  if (measured.length === 0) return [];
  const values = measured.map(({ value }) => value);
  const p99s = measured.flatMap(({ p99 }) => p99 ?? []);
  return {
    side,
    median: quantile(values, 0.5),
    min: Math.min(...values),
    max: Math.max(...values),
    p99: p99s.length > 0 ? quantile(p99s, 0.5) : undefined,
  };
}

function resultOf(name: string, { against, ...row }: Row, bySide: Record<string, Figures[]>) {
  const all = Object.entries(bySide).flatMap(([side, rounds]) => summarize(side, rounds, row.figure));
  const ours = all.find(({ side }) => side === OURS);
  if (!ours) throw new Error(`Nothing measured "${row.figure}".`);
  const moreIsBetter = row.unit.endsWith('/s');
  const peers = all
    .filter(({ side }) => side !== OURS && (against?.includes(side) ?? true))
    .sort((a, b) => (moreIsBetter ? b.median - a.median : a.median - b.median));
  const best = peers[0]?.median;
  const ratio = best === undefined ? undefined : moreIsBetter ? ours.median / best : best / ours.median;
  const target = row.target === 'level' ? { times: LEVEL } : row.target;
  let met: boolean | undefined;
  if (target && 'atMost' in target) met = ours.max <= target.atMost;
  else if (target && ratio !== undefined) met = ratio >= target.times;
  return { case: name, ...row, ours, peers, ratio, met };
}

export type Result = ReturnType<typeof resultOf>;

/** Peers come best first. A ratio above 1 is in our favour. */
export const resultsOf = ({ name, rows }: Case, bySide: Record<string, Figures[]>): Result[] =>
  rows.map((row) => resultOf(name, row, bySide));
