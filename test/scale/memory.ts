import { createCache } from '@ragtier/node';
import { forEach, LONGEST_STALL, MB, memoryInUse, resultOf, show, timed } from './measure.ts';

/** Beyond `1.5 × maxBytes`: V8's young generation, and pages that the allocators keep. */
const CONSTANT_MB = 100;

/** What a value is, and about how much of `maxBytes` an entry takes. */
export const SHAPES = {
  tiny: [(n: number) => n, 2000],
  usual: [(n: number) => resultOf(n, 600), 7000],
  large: [(n: number) => resultOf(n, 6000), 61_000],
  /** Few bytes for each object, which is the worst case for decoded values. */
  'small-objects': [(n: number) => Array.from({ length: 200 }, (_, i) => ({ id: n + i, of: [i] })), 3000],
} as const;

/** Sends three times as much through memory as it holds, with each entry read until it is kept decoded. */
export async function weighMemory(shape: keyof typeof SHAPES, values: 'copy' | 'frozen', megabytes: number) {
  const [make, size] = SHAPES[shape];
  const cache = createCache({ name: 'scale', sqlite: false, values, memory: { maxBytes: megabytes * MB } });
  const read = async (n: number) => {
    for (let i = 0; i < 4; i++) await cache.getOrLoad(`key ${n}`, () => make(n));
  };
  await read(-1);
  const before = await memoryInUse();
  const width = Math.ceil(20_000 / size);
  const filling = await timed(() => forEach(0, Math.round((3 * megabytes * MB) / size), width, read));
  const peak = process.resourceUsage().maxRSS / 1024;
  const after = await memoryInUse();
  show('heap and buffers', after.held - before.held, 'MB', 1.5 * megabytes + 1);
  show('RSS', after.rss - before.rss, 'MB', 1.5 * megabytes + CONSTANT_MB);
  show('peak RSS, with garbage', peak - before.rss, 'MB');
  show('longest stall while evicting, with collections', filling.stall, 'ms');
  const clearing = await timed(() => cache.clear().then(cache.flush));
  show('longest stall while erasing', clearing.stall, 'ms', LONGEST_STALL);
  await cache.close();
}
