const FEWEST_FOR_P99 = 20;

export function quantile(values: readonly number[], share: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))] ?? Number.NaN;
}

export const range = (length: number, from = 0) => Array.from({ length }, (_, n) => from + n);

/** Milliseconds. */
export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median and p99 of some times. */
export const summary = (times: readonly number[]) => ({
  value: quantile(times, 0.5),
  p99: quantile(times, 0.99),
});

/** Calls `work` for 0 to `count` - 1, 64 at once. */
export async function inWaves(count: number, work: (n: number) => unknown): Promise<void> {
  for (let n = 0; n < count; n += 64)
    await Promise.all(range(Math.min(64, count - n), n).map((m) => work(m)));
}

/**
 * Gives a function that keeps `callers` calls in flight for some ms, and gives calls a second. Calls are
 * numbered on from one run to the next. The time that `finish` takes is counted.
 */
export function throughput(call: (n: number) => unknown, callers = 1, finish?: () => unknown) {
  let next = 0;
  // Reading the clock costs a good part of a memory hit, so quick calls are timed only now and then.
  let stride = 1;
  return async (ms: number) => {
    const times: number[] = [];
    const first = next;
    const start = performance.now();
    let over = false;
    async function caller(): Promise<void> {
      while (!over) {
        const n = next++;
        if (n % stride !== 0) {
          await call(n);
          continue;
        }
        const before = performance.now();
        await call(n);
        const after = performance.now();
        times.push(after - before);
        over = after - start >= ms;
      }
    }
    await Promise.all(range(callers).map(caller));
    await finish?.();
    const value = ((next - first) / (performance.now() - start)) * 1000;
    stride = Math.floor(value / 20_000) | 1;
    return { value, p99: times.length < FEWEST_FOR_P99 ? undefined : quantile(times, 0.99) };
  };
}
