import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const MB = 2 ** 20;
export const LONGEST_STALL = 20;

/** Prints a figure. One that is above `target` fails the trial. */
export function show(what: string, value: number, unit: string, target?: number): void {
  const missed = target !== undefined && !(value <= target);
  const round = (number: number) => `${Number(number.toPrecision(3)).toLocaleString('en')} ${unit}`.trim();
  const verdict = target === undefined ? '' : ` (${missed ? 'MISSED: ' : ''}at most ${round(target)})`;
  console.log(`  ${what}: ${round(value)}${verdict}`);
  if (missed) process.exitCode = 1;
}

const SCHEDULER = '/proc/thread-self/schedstat';
const hasScheduler = existsSync(SCHEDULER);

/** Milliseconds, less those in which other programs had the processor (known on Linux only). */
export const ownTime = (): number =>
  performance.now() - (hasScheduler ? Number(readFileSync(SCHEDULER, 'latin1').split(' ')[1]) / 1e6 : 0);

/** How long the work took, and the longest that the event loop was held meanwhile. */
export async function timed(work: () => Promise<unknown>): Promise<{ took: number; stall: number }> {
  const start = ownTime();
  let last = start;
  let stall = 0;
  const look = () => {
    const now = ownTime();
    stall = Math.max(stall, now - last);
    last = now;
  };
  const timer = setInterval(look, 1);
  await work().finally(() => clearInterval(timer));
  look();
  return { took: last - start, stall };
}

/** After collections: `held` is the heap and its buffers, `rss` all that the process has of the machine. */
export async function memoryInUse(): Promise<{ held: number; rss: number }> {
  for (let i = 0; i < 3; i++) {
    globalThis.gc?.();
    await sleep(30);
  }
  const { heapUsed, external, rss } = process.memoryUsage();
  return { held: (heapUsed + external) / MB, rss: rss / MB };
}

export function temporaryFile(name = 'cache.sqlite'): string {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-scale-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

/** Calls `step` for each number in [from, to), `width` at once, with a turn of the event loop between. */
export async function forEach(
  from: number,
  to: number,
  width: number,
  step: (n: number) => Promise<unknown>,
) {
  for (let start = from; start < to; start += width) {
    await Promise.all(Array.from({ length: Math.min(width, to - start) }, (_, i) => step(start + i)));
    await new Promise(setImmediate);
  }
}

/** A retrieval result of ten chunks, each from a document of its own among `documents`. */
export const resultOf = (n: number, chunkLength: number, documents = 1_000_000) =>
  Array.from({ length: 10 }, (_, rank) => ({
    id: `doc-${(n * 7919 + rank * 104_729) % documents}`,
    score: 1 / (rank + 2),
    text: `${n}.${rank} `.padEnd(chunkLength, 'lorem ipsum '),
  }));

export const citations = (hits: { id: string }[]) => hits.map((hit) => hit.id);
