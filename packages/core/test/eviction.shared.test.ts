import { adaptive, lfu, lru } from '@ragtier/core';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { PolicyStore } from '../../../test/support/policy-store.js';

const generate = (length, keyAt) => Array.from({ length }, (_, index) => keyAt(index));
const range = (from, length) => generate(length, (index) => from + index);
const repeat = (times, keys) => generate(times, () => keys).flat();
const kept = (store, keys) => keys.filter((key) => store.entries.has(key)).length;

function seededRandom() {
  let state = 12_345;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Popularity falls off as 1 / rank. */
function zipf(length, distinct) {
  const random = seededRandom();
  return generate(length, () => Math.floor(distinct ** random()));
}

/** Each key is asked for twice, `distance` requests apart, and never again. */
const pairs = (length, distance) => generate(length, (at) => 1e6 + (at >> 1) - (at % 2) * (distance / 2));

/** How far the policy's hit ratio on the last of the phases is above that of LRU. */
function leadOverLru(policy, capacity, phases, sizeOf) {
  const [ours, theirs] = [policy, lru()].map((each) => {
    const store = new PolicyStore(each, capacity);
    return phases.map((keys) => store.replay(keys, sizeOf)).at(-1);
  });
  return ours - theirs;
}

describe.each(Object.entries({ lru, lfu, adaptive }))('%s keeps the contract', (_, policy) => {
  it('spares the newest entry, and evicts each stored entry once and no other', () => {
    const capacity = fc.record({
      maxEntries: fc.constantFrom(1, 2, 3, 10, Infinity),
      maxBytes: fc.constantFrom(100, 500, Infinity),
    });
    const step = fc.tuple(fc.constantFrom('read', 'read', 'set', 'delete'), fc.nat(25), fc.nat(150));
    fc.assert(
      fc.property(capacity, fc.array(step, { maxLength: 300, size: 'max' }), (limits, steps) => {
        const store = new PolicyStore(policy(), limits);
        for (const [action, key, bytes] of steps) {
          if (action === 'read') store.replay([key], () => bytes);
          else store[action](key, bytes);
          if (action !== 'delete' && bytes <= limits.maxBytes) expect(store.entries.has(key)).toBe(true);
        }
        const drained = generate(store.entries.size, () => store.evictor.evict());
        expect(new Set(drained)).toEqual(new Set(store.entries.keys()));
        expect(store.evictor.evict()).toBeUndefined();
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  it('keeps an entry that is in constant use', () => {
    const store = new PolicyStore(policy(), { maxEntries: 20 });
    for (const key of range(1, 2000)) {
      store.replay([0, key]);
      expect(store.entries.has(0)).toBe(true);
    }
  });

  it('gives up entries that were once popular', () => {
    const store = new PolicyStore(policy(), { maxEntries: 100 });
    store.replay(repeat(500, range(0, 100)));
    store.replay(repeat(200, range(1000, 80)));
    expect(store.replay(range(1000, 80))).toBe(1);
  });

  it('serves several stores independently', () => {
    const shared = policy();
    const [first, second] = generate(2, () => new PolicyStore(shared, { maxEntries: 1 }));
    first.set(1);
    second.set(2);
    expect([second.evictor.evict(), second.evictor.evict(), first.evictor.evict()]).toEqual([
      2,
      undefined,
      1,
    ]);
  });

  it('allocates nothing in proportion to its limits', () => {
    const store = new PolicyStore(policy(), { maxEntries: 2 ** 45, maxBytes: 2 ** 52 });
    store.set(1);
    expect(store.evictor.evict()).toBe(1);
  });
});

describe.each(Object.entries({ lfu, adaptive }))('%s values frequency', (_, policy) => {
  it('beats LRU on skewed traffic', () => {
    expect(leadOverLru(policy(), { maxEntries: 200 }, [zipf(40_000, 20_000)])).toBeGreaterThan(0.04);
  });

  it('keeps the heat of a replaced entry', () => {
    const store = new PolicyStore(policy(), { maxEntries: 100 });
    const popular = range(0, 20);
    for (let round = 1; round <= 20; round++) store.replay([...popular, ...range(round * 1000, 40)]);
    for (const key of popular) store.set(key);
    store.replay(range(1e6, 200));
    expect(kept(store, popular)).toBeGreaterThanOrEqual(17);
  });
});

it('lru evicts in order of last use', () => {
  const store = new PolicyStore(lru(), {});
  store.replay([1, 2, 3, 4, 2, 1]);
  expect(generate(4, () => store.evictor.evict())).toEqual([3, 4, 2, 1]);
});

it('lfu evicts in order of uses, then of last use', () => {
  const store = new PolicyStore(lfu(), {});
  store.replay([1, 1, 1, 2, 3, 4, 4, 2]);
  expect(generate(4, () => store.evictor.evict())).toEqual([3, 4, 2, 1]);
});

describe('adaptive', () => {
  it.each([
    { length: 20_000, reads: 1, survivors: 100 },
    { length: 1000, reads: 3, survivors: 85 },
  ])(
    'keeps $survivors% of its working set through $length keys read $reads times',
    ({ length, reads, survivors }) => {
      const store = new PolicyStore(adaptive(), { maxEntries: 200 });
      const working = range(0, 100);
      store.replay([...repeat(10, working), ...range(500, 200), ...working]);
      store.replay(generate(length * reads, (at) => 1000 + Math.floor(at / reads)));
      expect(kept(store, working)).toBeGreaterThanOrEqual(survivors);
    },
  );

  it('holds part of a loop that is too long for it', () => {
    const loops = repeat(20, range(0, 300));
    expect(leadOverLru(adaptive(), { maxEntries: 200 }, [loops, loops])).toBeGreaterThan(0.55);
  });

  it('turns to recency when frequency stops paying, and back again', () => {
    const [skewed, recent] = [zipf(40_000, 20_000), pairs(40_000, 150)];
    const lead = (...phases) => leadOverLru(adaptive(), { maxEntries: 200 }, phases);
    expect(lead(skewed, recent.slice(0, 20_000), recent.slice(20_000))).toBeGreaterThan(-0.01);
    expect(lead(recent, skewed, skewed)).toBeGreaterThan(0.06);
  });

  it('follows popularity as it drifts', () => {
    const drifting = zipf(40_000, 20_000).map((rank, at) => 1e6 + Math.floor(at / 50) - rank);
    expect(leadOverLru(adaptive(), { maxEntries: 200 }, [drifting])).toBeGreaterThan(0.02);
  });

  describe('with entries of two sizes that are equally popular', () => {
    const random = seededRandom();
    const keys = generate(20_000, () => Math.floor(random() * 400));
    const small = range(0, 200);
    const smallKept = (capacity) => {
      const store = new PolicyStore(adaptive(), capacity);
      store.replay(keys, (key) => (key < 200 ? 100 : 2000));
      return kept(store, small);
    };

    it('keeps the small ones when bytes are scarce', () => {
      expect(smallKept({ maxBytes: 60_000 })).toBeGreaterThan(150);
    });

    it('has no preference when only places are scarce', () => {
      expect(smallKept({ maxEntries: 200, maxBytes: 1e6 })).toBe(smallKept({ maxEntries: 200 }));
      expect(smallKept({ maxEntries: 200 })).toBeLessThan(125);
    });
  });

  it('evicts nothing else for an entry that can never fit', () => {
    const store = new PolicyStore(adaptive(), { maxBytes: 100 });
    store.replay(range(0, 10), () => 10);
    store.set(99, 101);
    expect([...store.entries.keys()]).toEqual(range(0, 10));
  });
});
