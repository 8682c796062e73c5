import { createCache } from '@ragtier/core';
import { expect, onTestFinished, test, vi } from 'vitest';

const error = new Error('progress');

test.each([
  ['rejects', () => Promise.reject(error)],
  [
    'throws',
    () => {
      throw error;
    },
  ],
])('an onProgress that %s is reported, and warming goes on', async (_, onProgress) => {
  const cache = createCache({ name: 'kb' });
  onTestFinished(() => cache.close());
  const errors = vi.fn();
  cache.on('error', errors);
  const search = cache.retriever('faq', (query) => [query]);
  expect(await search.warm(['a', 'b'], { onProgress })).toMatchObject({ loaded: 2 });
  await vi.waitFor(() => expect(errors).toHaveBeenCalledWith({ source: 'listener', error }));
});
