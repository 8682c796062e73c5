// The words and figures of a report, which the terminal and the page lay out each in their own way.
import { formatBytes, formatCount, formatDuration, formatShare } from '../../cli/format.js';
import type { Setup, TierName } from '../simulate.js';
import type { Run } from '../study.js';
import type { Report } from './report.js';

export interface Section {
  readonly title: string;
  readonly caption: string;
  /** The first row is the heading, and each of the others has its run. */
  readonly rows: readonly (readonly string[])[];
  readonly runs: readonly Run[];
}

export const LABELS = { memory: 'Memory', redis: 'Redis', sqlite: 'SQLite', origin: 'Origin' };

export const tiersOf = (setup: Setup): TierName[] =>
  (['memory', 'redis', 'sqlite'] as const).filter((tier) => setup[`${tier}Bytes`] > 0);

const placementOf = (hits: number) => (hits > 0 ? `promoteAfter(${hits})` : 'default');

export function describeLog({ requests, distinct, span, format, columns }: Report): string {
  const read = Object.entries(columns).map(([role, name]) => `${role} from ${JSON.stringify(name)}`);
  return `${formatCount(requests)} requests, ${formatCount(distinct)} distinct, over ${formatDuration(span)} (${[format, ...read].join(', ')})`;
}

function describeSetup({ setup, whatIf }: Report): string {
  return [
    `${setup.hosts} ${setup.hosts > 1 ? 'hosts' : 'host'}`,
    ...tiersOf(setup).map((tier) => `${LABELS[tier]} ${formatBytes(setup[`${tier}Bytes`])}`),
    `ttl ${formatDuration(setup.ttl, true)}`,
    ...(setup.promoteAfter ? [placementOf(setup.promoteAfter)] : []),
    ...(whatIf.probation.length > 0 ? [`probation ${setup.probation}`] : []),
  ].join(', ');
}

export const describeExpected = ({ recommended: { result } }: Report): string =>
  `With these, memory answers ${formatShare(result.shares.memory)} of requests, and the origin gets ${formatCount(result.originCalls)} calls.`;

export function resultSection(report: Report): Section {
  const held = {
    memory: '',
    redis: formatBytes(report.redisPeakBytes),
    sqlite: formatBytes(report.sqlitePeakBytes),
  };
  const rows = [
    ['Answered by', 'Requests', 'Share', 'Most held'],
    ...tiersOf(report.setup).map((tier) => [
      LABELS[tier],
      formatCount(report.hits[tier]),
      formatShare(report.shares[tier]),
      held[tier],
    ]),
    [LABELS.origin, formatCount(report.originCalls), formatShare(report.shares.origin), ''],
  ];
  return {
    title: `The cache answers ${formatShare(1 - report.shares.origin)} of requests`,
    caption: describeSetup(report),
    rows,
    runs: [report],
  };
}

export function curveSection({ curve }: Report): Section {
  const rows = curve.map((point) => [
    formatBytes(point.bytes),
    formatCount(point.entries),
    ...[point.adaptive, point.lru, point.optimum].map(formatShare),
  ]);
  return {
    title: 'Eviction',
    caption:
      "Hit ratio of one host's memory alone, with equal results that never expire. The optimum knows the future.",
    rows: [['Memory', 'Entries', 'adaptive()', 'lru()', 'Optimum'], ...rows],
    runs: [],
  };
}

const SETTINGS = [
  ['memoryBytes', 'Memory size', 'maxBytes', formatBytes],
  ['ttl', 'Time to live', 'ttl', (ttl: number) => formatDuration(ttl, true)],
  ['promoteAfter', 'Promotion threshold', 'placement', placementOf],
  ['probation', 'Probation in Redis', 'probation', String],
] as const;

export function whatIfSections({ whatIf, setup }: Report): Section[] {
  const tiers = tiersOf(setup);
  const ifRedis = (cell: string) => (setup.redisBytes > 0 ? [cell] : []);
  return SETTINGS.filter(([setting]) => whatIf[setting].length > 0).map(([setting, title, option, show]) => {
    const runs = whatIf[setting];
    const rows = runs.map((run) => [
      `${show(run.value)}${run.value === setup[setting] ? ' *' : ''}`,
      ...tiers.map((tier) => formatShare(run.shares[tier])),
      formatCount(run.originCalls),
      ...ifRedis(formatBytes(run.redisMeanBytes)),
    ]);
    const heading = [
      option,
      ...tiers.map((tier) => LABELS[tier]),
      'Origin calls',
      ...ifRedis('Mean in Redis'),
    ];
    return { title, caption: '* as given', rows: [heading, ...rows], runs };
  });
}
