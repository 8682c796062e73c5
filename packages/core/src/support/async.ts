import type { Platform } from './platform.js';

export const ignore = (): void => {};

export function* chunks<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** Doubles from `first` with each attempt, up to `longest`. */
export const backoff = (attempt: number, first: number, longest: number): number =>
  Math.min(first * 2 ** attempt, longest);

/** Rejects as soon as `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  onAbort = ignore,
): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => {
      reject(signal.reason);
      onAbort();
    };
    const stop = whenAborted(signal, abort);
    work.then(resolve, reject).finally(stop);
  });
}

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

/** One listener for each signal, however many reads share it: Node warns of a leak past ten. */
function whenAborted(signal: AbortSignal, run: () => void): () => void {
  if (signal.aborted) {
    run();
    return ignore;
  }
  const waiting = watchers.get(signal) ?? new Set();
  if (!watchers.has(signal)) {
    watchers.set(signal, waiting);
    signal.addEventListener('abort', () => {
      for (const watcher of waiting) watcher();
    });
  }
  waiting.add(run);
  return () => void waiting.delete(run);
}

const SLICE_MS = 4;

/** For long jobs: await the function it gives between steps, and I/O gets a turn every few milliseconds. */
export function pacer(platform: Platform): () => Promise<void> | undefined {
  let sliceEnds = performance.now() + SLICE_MS;
  return () =>
    performance.now() < sliceEnds
      ? undefined
      : new Promise((resolve) =>
          platform.nextTurn(() => {
            sliceEnds = performance.now() + SLICE_MS;
            resolve();
          }),
        );
}

/**
 * Runs `job` once at a time. Each call is answered by a run that starts after it, which all calls made
 * in the meantime share. `job` must not reject.
 */
export function coalesced<T>(job: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= last.then(() => {
      next = undefined;
      return job();
    });
    last = next;
    return next;
  };
}
