import { cycle } from './cycles.ts';
import { fillDisk } from './disk.ts';
import { tryLimits } from './limits.ts';
import { SHAPES, weighMemory } from './memory.ts';
import { replayLog } from './replay.ts';

export interface Trial {
  run(): Promise<void>;
  /** Caps on its process. */
  readonly seconds: number;
  readonly flags?: readonly string[];
}

const memoryTrials = [64, 256].flatMap((megabytes) =>
  (Object.keys(SHAPES) as (keyof typeof SHAPES)[]).flatMap((shape) =>
    (['copy', 'frozen'] as const).map((values): [string, Trial] => [
      `memory/${megabytes}MB/${shape}/${values}`,
      { run: () => weighMemory(shape, values, megabytes), seconds: 300 },
    ]),
  ),
);

/** Compiled code piles up for thousands of cycles, and would hide a small leak. */
const NO_JIT = ['--no-opt', '--no-sparkplug'];

export const TRIALS: Record<string, Trial> = {
  limits: { run: tryLimits, seconds: 120, flags: ['--max-old-space-size=384'] },
  ...Object.fromEntries(memoryTrials),
  'cycles/sqlite': { run: () => cycle(1000, false), seconds: 300, flags: NO_JIT },
  'cycles/redis': { run: () => cycle(1000, true), seconds: 300, flags: NO_JIT },
  'disk/20,000 of 6 kB': { run: () => fillDisk(20_000, 600), seconds: 300 },
  'disk/20,000 of 60 kB': { run: () => fillDisk(20_000, 6000), seconds: 300 },
  'disk/1,000,000 of 1 kB': {
    run: () => fillDisk(1_000_000, 60),
    seconds: 900,
    flags: ['--max-old-space-size=128'],
  },
  'replay/1,000,000 lines': { run: () => replayLog(1_000_000, 'text', { seconds: 15 }), seconds: 120 },
  'replay/1,000,000 rows': { run: () => replayLog(1_000_000, 'csv', { seconds: 15 }), seconds: 120 },
  'replay/10,000,000 rows': { run: () => replayLog(10_000_000, 'csv', { megabytes: 1024 }), seconds: 900 },
};
