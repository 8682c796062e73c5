import { AsyncLocalStorage } from 'node:async_hooks';
import { createCache } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, it, onTestFinished } from 'vitest';

const user = new AsyncLocalStorage<string>();

/** A search that takes its user from the context, as row-level security does. */
function setUp(options) {
  const cache = createCache({ name: 'kb', clock: manualClock(), indexLag: 0, ...options });
  onTestFinished(() => cache.close());
  const search = cache.retriever('mine', async () => {
    const name = user.getStore();
    await new Promise(setImmediate);
    return [name];
  });
  return { cache, ask: (name) => user.run(name, () => search.lookup('q', {}, { scope: name })) };
}

it("runs a queued loader in its own caller's context", async () => {
  const { ask } = setUp({});
  const names = Array.from({ length: 200 }, (_, n) => `user-${n}`);
  expect((await Promise.all(names.map(ask))).flatMap(({ value }) => value)).toEqual(names);
});

it("runs a refresh in its own caller's context, whoever flushes", async () => {
  const { cache, ask } = setUp({ staleWhileRevalidate: '1h' });
  await ask('bob');
  await cache.documents.added('new');
  expect((await ask('bob')).stale).toBe(true);
  await user.run('ann', () => cache.flush());
  expect(await ask('bob')).toMatchObject({ value: ['bob'], stale: false });
});
