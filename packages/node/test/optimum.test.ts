import fc from 'fast-check';
import { expect, it } from 'vitest';
import { optimalHits } from '../src/replay/optimum.js';

/** Tries every choice of what to give up. */
function bestByExhaustion(keys, capacity, cached = []) {
  if (keys.length === 0) return 0;
  const [key, ...rest] = keys;
  if (cached.includes(key)) return 1 + bestByExhaustion(rest, capacity, cached);
  const all = [...cached, key];
  const choices = all.length > capacity ? all.map((_, index) => all.toSpliced(index, 1)) : [all];
  return Math.max(...choices.map((choice) => bestByExhaustion(rest, capacity, choice)));
}

it('scores as many hits as the best of all choices', () => {
  const capacities = [0, 1, 2, 3, Infinity];
  fc.assert(
    fc.property(fc.array(fc.nat(5), { maxLength: 11 }), (keys) => {
      const best = capacities.map((capacity) => bestByExhaustion(keys, capacity));
      expect(optimalHits(Int32Array.from(keys), capacities)).toEqual(best);
    }),
    { seed: 1 },
  );
});

it('hits once for each place on the second pass over a long loop', () => {
  const keys = Uint32Array.from({ length: 100_000 }, (_, position) => position % 50_000);
  expect(optimalHits(keys, [1, 33, 1025, 40_000, 60_000])).toEqual([1, 33, 1025, 40_000, 50_000]);
});

it('refuses a negative id', () => {
  expect(() => optimalHits(Int32Array.of(0, -1), [1])).toThrow('one is -1');
});
