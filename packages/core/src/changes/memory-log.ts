import type { Stamp } from '../entry/stamp.js';
import { randomId } from '../support/clock.js';
import { type ChangeLog, LOG_BOUNDS, type LogBounds, PAGE_BOUNDS } from './log.js';

/** How many of the records from `start` on fit the bounds; at least one, if there is one. */
export function countWithin<T>(
  items: readonly T[],
  start: number,
  bounds: LogBounds,
  size: (item: T) => number,
) {
  let end = start;
  for (let bytes = 0; end < items.length && end - start < bounds.records; end++) {
    bytes += size(items[end] as T);
    if (bytes > bounds.bytes && end > start) break;
  }
  return end - start;
}

/** A log for caches in one process. Caches that are given the same one follow each other. */
export function memoryChangeLog(bounds = LOG_BOUNDS): ChangeLog {
  const watchers = new Set<() => void>();
  let epoch = randomId();
  let records: string[] = [];
  let trimmed = 0;
  let bytes = 0;
  const head = (): Stamp => ({ epoch, position: trimmed + records.length });

  function restartIfBehind(known: Stamp): void {
    if (known.epoch !== epoch || known.position <= head().position) return;
    epoch = randomId();
    records = [];
    trimmed = bytes = 0;
  }

  function trim(): void {
    if (records.length <= bounds.records * 1.1 && bytes <= bounds.bytes * 1.1) return;
    let count = 0;
    while (count < records.length - 1 && (records.length - count > bounds.records || bytes > bounds.bytes)) {
      bytes -= (records[count++] as string).length;
    }
    records = records.slice(count);
    trimmed += count;
  }

  return {
    name: 'memory',
    async append(added, known) {
      restartIfBehind(known);
      for (const record of added) {
        records.push(record);
        bytes += record.length;
      }
      trim();
      for (const wake of watchers) wake();
      return head();
    },
    async read(known) {
      restartIfBehind(known);
      const start = known.epoch === epoch ? Math.max(known.position - trimmed, 0) : 0;
      const count = countWithin(records, start, PAGE_BOUNDS, (record) => record.length);
      return { head: head(), after: trimmed + start, records: records.slice(start, start + count) };
    },
    watch: (wake) => void watchers.add(wake),
    close: async () => {},
  };
}
