import { formatShare } from '../../cli/format.js';
import type { Log } from '../log/read.js';
import { type Recommendation, recommend } from '../recommend.js';
import type { Setup } from '../simulate.js';
import { type Run, type Study, study } from '../study.js';

/** What `--json` prints. Sizes are bytes, durations are ms, and shares run from 0 to 1. */
export interface Report extends Run, Pick<Study, 'curve' | 'whatIf' | 'sampling'>, Omit<Log, 'trace'> {
  readonly requests: number;
  readonly distinct: number;
  readonly span: number;
  readonly setup: Setup;
  readonly recommended: Recommendation;
}

function samplingNotes({ sampling: { resultRate, whatIfRate, error }, curve }: Study): string[] {
  const notes: string[] = [];
  if (resultRate < 1) notes.push(`The result is estimated from ${formatShare(resultRate)} of the keys.`);
  if (whatIfRate < resultRate) {
    notes.push(
      `Other settings were tried on ${formatShare(whatIfRate)} of the keys, with tiers scaled to match. On the given ` +
        `settings that sample was off by up to ${(error * 100).toFixed(1)} points; the tables are scaled to make up for it.`,
    );
  }
  const curveRate = Math.min(...curve.map((point) => point.sampleRate));
  if (curveRate < 1) notes.push(`The eviction curve uses ${formatShare(curveRate)} of the keys or more.`);
  return notes.length > 0 ? [...notes, 'Pass --exact to play every request in every run.'] : [];
}

export async function buildReport(
  { trace, notes, ...log }: Log,
  setup: Setup,
  exact: boolean,
  onProgress: (step: string) => void,
): Promise<Report> {
  const found = await study(trace, setup, exact, onProgress);
  const { result, curve, whatIf, sampling } = found;
  const span = (trace.times.at(-1) as number) - (trace.times[0] as number);
  const tooShort =
    span < setup.ttl ? ['The log is shorter than the ttl, so a real cache will hold more and hit more.'] : [];
  return {
    requests: trace.keys.length,
    distinct: trace.hashes.length,
    span,
    ...log,
    setup,
    ...result,
    curve,
    whatIf,
    recommended: await recommend(setup, found),
    sampling,
    notes: [
      ...notes,
      ...tooShort,
      ...samplingNotes(found),
      'A query log shows no document changes, which cost hits in a real cache.',
    ],
  };
}
