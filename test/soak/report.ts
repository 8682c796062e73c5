export interface MemorySample {
  /** Heap and buffers, after a collection. */
  readonly held: number;
  readonly rss: number;
}

export interface Report {
  reads: number;
  readsInTabs: number;
  changes: number;
  unloggedChanges: number;
  slowestRead: number;
  /** Hits by tier, and `misses`. */
  readonly outcomes: Record<string, number>;
  readonly faults: Record<string, number>;
  /** Of the process that is never killed. */
  readonly memory: MemorySample[];
  readonly violations: string[];
  readonly failedReads: string[];
  readonly uncaught: string[];
}

export const blankReport = (): Report => ({
  reads: 0,
  readsInTabs: 0,
  changes: 0,
  unloggedChanges: 0,
  slowestRead: 0,
  outcomes: {},
  faults: {},
  memory: [],
  violations: [],
  failedReads: [],
  uncaught: [],
});

const MB = 2 ** 20;
/** At the usual pace, a leak of 30 bytes a read would pass this in ten minutes. */
const FLAT = 8 * MB;

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >>> 1] ?? 0;

/** The median in each fifth of the run. */
function byFifth({ memory }: Report, figure: 'held' | 'rss'): number[] {
  const edge = (fifth: number) => Math.round((fifth * memory.length) / 5);
  return [0, 1, 2, 3, 4].map((i) => median(memory.slice(edge(i), edge(i + 1)).map((one) => one[figure])));
}

/** Everything that makes the run a failure. */
export function problemsOf(report: Report): string[] {
  // The first fifth is spent filling the tiers.
  const [, early = 0, , , late = 0] = byFifth(report, 'held');
  const grew = report.memory.length >= 10 && late - early > FLAT;
  return [
    ...report.violations,
    ...report.failedReads.map((error) => `A read failed: ${error}`),
    ...report.uncaught.map((error) => `Uncaught: ${error}`),
    ...(grew ? [`Memory grew by ${((late - early) / MB).toFixed(1)} MB.`] : []),
  ];
}

export function describeReport(report: Report): string {
  const total = Object.values(report.outcomes).reduce((sum, count) => sum + count, 0);
  const list = (counts: Record<string, number>, show: (count: number) => string) =>
    Object.entries(counts)
      .map(([name, count]) => `${name} ${show(count)}`)
      .sort()
      .join(', ');
  const megabytes = (figure: 'held' | 'rss') =>
    byFifth(report, figure)
      .map((bytes) => (bytes / MB).toFixed(1))
      .join(', ');
  return [
    `Reads checked: ${report.reads} (${report.readsInTabs} in tabs); the slowest took ${report.slowestRead} ms`,
    `Answered by: ${list(report.outcomes, (count) => `${((100 * count) / total).toFixed(1)}%`)}`,
    `Changes: ${report.changes}, of which ${report.unloggedChanges} were rejected as not logged`,
    `Faults: ${list(report.faults, (count) => `×${count}`)}`,
    `Memory of one process in each fifth of the run, MB: held ${megabytes('held')}; RSS ${megabytes('rss')}`,
    `Outside the guarantees: ${report.violations.length}`,
    `Failed by the cache: ${report.failedReads.length}`,
    `Unhandled rejections and crashes: ${report.uncaught.length}`,
  ].join('\n');
}
