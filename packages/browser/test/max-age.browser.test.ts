import { createCache } from '@ragtier/browser';
import { manualClock } from '@ragtier/core/testing';
import { expect, it, onTestFinished } from 'vitest';

// happy-dom has no workers.
const tiers = typeof Worker === 'function' ? ['indexedDB', 'sqlJs'] : ['indexedDB'];

it.each(tiers)('%s keeps a copy no longer than its maxAge', async (tier) => {
  const clock = manualClock();
  const stores = { memory: false, sqlJs: false, indexedDB: false, [tier]: { maxAge: '1m' } } as const;
  const cache = createCache({ name: `max-age-${tier}-${Math.random()}`, clock, ...stores });
  onTestFinished(() => cache.close());
  await cache.getOrLoad('key', () => 'value');
  await cache.flush();
  clock.advance('59s');
  expect(await cache.get('key')).toBe('value');
  clock.advance('2s');
  expect(await cache.get('key')).toBeUndefined();
});
