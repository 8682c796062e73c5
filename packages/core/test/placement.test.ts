import {
  type CacheOptions,
  createCache,
  memoryTier,
  type PlacementPolicy,
  promoteAfter,
  type TierTraits,
} from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

/** Memory for one entry, above a warm tier and a cold one. */
function stack(options: Partial<CacheOptions> = {}, traits: TierTraits = { probation: 0.1 }) {
  const clock = manualClock();
  const warm = memoryTier({ name: 'warm', clock, traits });
  const cold = memoryTier({ name: 'cold', clock });
  const cache = createCache({
    name: 'kb',
    clock,
    jitter: 0,
    memory: { maxEntries: 1 },
    tiers: [warm, cold],
    ...options,
  });
  cache.on('error', () => {});
  onTestFinished(() => cache.close());
  const search = cache.retriever('faq', (query: string) => query);
  async function sources(...queries: string[]) {
    const found = [];
    for (const query of queries) {
      found.push((await search.lookup(query)).source);
      await cache.flush();
    }
    return found;
  }
  const held = async () => [(await warm.usage()).entries, (await cold.usage()).entries];
  return { clock, search, cold, sources, held };
}

test('a result that is never hit leaves the warm tier when its probation ends', async () => {
  const { clock, sources, held } = stack();
  await sources('a');
  clock.advance('5m');
  expect(await held()).toEqual([1, 1]);
  clock.advance('2m');
  expect(await held()).toEqual([0, 1]);
});

test('a hit in memory ends probation, and lengthens no life', async () => {
  const { clock, sources, held } = stack();
  expect(await sources('a', 'a')).toEqual(['origin', 'memory']);
  clock.advance('59m');
  expect(await held()).toEqual([1, 1]);
  clock.advance('1m');
  expect(await held()).toEqual([0, 0]);
});

test('an evicted entry moves down to a tier that lacks it', async () => {
  const { clock, sources } = stack();
  await sources('a');
  clock.advance('10m');
  expect(await sources('b', 'a')).toEqual(['origin', 'warm']);
});

test("a tier's maxAge bounds even a promoted copy", async () => {
  const { clock, sources, held } = stack({}, { probation: 0.1, maxAge: 600_000 });
  await sources('a', 'a');
  clock.advance('11m');
  expect(await held()).toEqual([0, 1]);
});

test('promoteAfter moves an entry up one tier for so many hits', async () => {
  const { sources } = stack({ placement: promoteAfter(2) });
  expect(await sources(...'aaaaaa')).toEqual(['origin', 'cold', 'cold', 'warm', 'warm', 'memory']);
});

test('promoteAfter still caches while the bottom tier is down', async () => {
  const { cold, sources } = stack({ placement: promoteAfter(2) });
  cold.get = () => Promise.reject(new Error('down'));
  expect(await sources('a', 'a')).toEqual(['origin', 'memory']);
});

const own = (rules: Partial<PlacementPolicy>): PlacementPolicy => ({
  hitsToPromote: 1,
  onLoad: () => 'none',
  onHit: () => 'none',
  onEvict: () => 'none',
  ...rules,
});

test("a user's onLoad is told each tier's place and whether it is warming, and is obeyed", async () => {
  const onLoad = vi.fn<PlacementPolicy['onLoad']>(({ name }) => (name === 'warm' ? 'probation' : 'none'));
  const { clock, search, sources, held } = stack({ placement: own({ onLoad }) });
  expect(await sources('a', 'a')).toEqual(['origin', 'warm']);
  for (const [depth, name] of ['memory', 'warm', 'cold'].entries())
    expect(onLoad).toHaveBeenCalledWith(
      expect.objectContaining({ name, depth, isBottom: depth === 2 }),
      false,
    );
  expect(await held()).toEqual([1, 0]);
  clock.advance('7m');
  expect(await held()).toEqual([0, 0]);
  await search.warm(['b']);
  expect(onLoad).toHaveBeenLastCalledWith(expect.anything(), true);
});

test("a user's onHit is asked after hitsToPromote hits, and lengthens no life", async () => {
  const placement = own({
    hitsToPromote: 3,
    onLoad: ({ isBottom }) => (isBottom ? 'life' : 'none'),
    onHit: (tier, source) => (tier.depth === 0 && source.name === 'cold' ? 'life' : 'none'),
  });
  const { clock, sources, held } = stack({ placement });
  await sources('a');
  clock.advance('50m');
  expect(await sources(...'aaaa')).toEqual(['cold', 'cold', 'cold', 'memory']);
  expect(await held()).toEqual([0, 1]);
  clock.advance('10m');
  expect(await sources('a')).toEqual(['origin']);
});

test.each([
  ['life', [1, 0]],
  ['none', [0, 0]],
] as const)("a user's onEvict of %s decides whether an evicted entry moves down", async (stay, expected) => {
  const placement = own({ onLoad: ({ depth }) => (depth === 0 ? 'life' : 'none'), onEvict: () => stay });
  const { sources, held } = stack({ placement });
  await sources('a', 'b');
  expect(await held()).toEqual(expected);
});
