import { manualClock } from '@ragtier/core/testing';
import { expect, onTestFinished, vi } from 'vitest';

/** One test's cache name and clock, and as many instances on them as it likes. */
export function worldOn(createCache, stores: string[], shared = {}) {
  const name = `test-${crypto.getRandomValues(new Uint32Array(2)).join('-')}`;
  const clock = manualClock();
  const open = (options = {}) => {
    const cache = createCache({ name, clock, indexLag: 0, ...shared, ...options });
    onTestFinished(() => cache.close());
    return cache;
  };
  return {
    clock,
    stores,
    open,
    cache: open(),
    /** A new instance that can find an entry in one store only. */
    only: (store: string, options = {}) =>
      open({ memory: false, tiers: (tiers) => tiers.filter((tier) => tier.name === store), ...options }),
  };
}

export type World = (options?: object) => ReturnType<typeof worldOn>;

export const soon = <T>(check: () => T) => vi.waitFor(check, { timeout: 20_000, interval: 2 });

/** A loader whose calls each wait until the test ends them. */
export function heldLoader() {
  const calls: { context; resolve(value?): void; reject(error): void }[] = [];
  return {
    calls,
    load: (...args) =>
      new Promise((resolve, reject) => calls.push({ context: args.at(-1), resolve, reject })),
    async call(number: number) {
      await soon(() => expect(calls.length).toBeGreaterThanOrEqual(number));
      return calls[number - 1];
    },
  };
}

/** Resolves once this many reads have got as far as a load. */
export const missed = (cache, count: number) => soon(() => expect(cache.stats().misses).toBe(count));

/** A retriever whose results cite the documents named by the words of the query. */
export const wordSearch = (cache, options = {}) =>
  cache.retriever('words', (query) => query.split(' '), { documents: (words) => words, ...options });

export const sourceOf = async (search, query, options?) => (await search.lookup(query, {}, options)).source;
