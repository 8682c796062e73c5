import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createCache } from '@ragtier/browser';
import { expect, it } from 'vitest';

it('works on a server from memory, says nothing, and lets the process end unclosed', async () => {
  const script = `
    import { createCache } from ${JSON.stringify(new URL('../dist/index.js', import.meta.url))};
    const search = createCache({ name: 'kb' }).retriever('faq', (query) => [query]);
    await search('q');
    console.log((await search.lookup('q')).source);
  `;
  const output = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script]);
  expect(output).toEqual({ stdout: 'memory\n', stderr: '' });
});

it('ignores the options of Node, whose variables a client does not have', async () => {
  const cache = createCache({ name: 'kb', redis: undefined, sqlite: { path: 'kb.sqlite' } });
  expect(await cache.getOrLoad('key', () => 1)).toBe(1);
  await cache.close();
});

it.each([
  [{ indexedDB: { maxBytes: 'plenty' } }, /indexedDB.maxBytes must be/],
  [{ indexedDB: { workerUrl: '/worker.js' } }, /Unknown option indexedDB.workerUrl/],
  [{ sqlJs: { workerUrl: 7 } }, /sqlJs.workerUrl must be/],
  [{ sqlJs: true }, /sqlJs must be/],
])('refuses %j there too', (options, message) => {
  expect(() => createCache({ name: 'kb', ...options })).toThrow(message);
});
