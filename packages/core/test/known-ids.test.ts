import { ClosedError, createCache, TimeoutError } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

const turn = () => new Promise((resolve) => setTimeout(resolve));
const never = () => new Promise<string[]>(() => {});

function setUp(options = {}) {
  const clock = manualClock();
  const cache = createCache({ name: 'kb', clock, indexLag: 0, ...options });
  const errors = vi.fn();
  cache.on('error', errors);
  onTestFinished(() => cache.close());
  const ids = vi.fn(async () => ['a']);
  const byId = (list: () => Promise<string[]> = ids) =>
    cache.byId('chunks', (id: string) => id, { ids: list });
  return { cache, clock, errors, ids, byId };
}

test('an overfull filter whose ids cannot be listed waits before it asks again', async () => {
  const { cache, clock, ids, byId } = setUp();
  const get = byId();
  await get.ready();
  ids.mockClear().mockRejectedValue(new Error('down'));
  await cache.documents.added(Array.from({ length: 2000 }, (_, i) => i));
  for (const id of 'xyz') await get(id).then(turn);
  expect(ids).toHaveBeenCalledTimes(1);
  clock.advance('5s');
  await get('w').then(turn);
  expect(ids).toHaveBeenCalledTimes(2);
  for (const calls of [2, 3]) {
    clock.advance('5s');
    await get('w').then(turn);
    expect(ids).toHaveBeenCalledTimes(calls);
  }
});

test('a closed cache lists no ids', async () => {
  const { cache, ids, byId } = setUp();
  const get = byId();
  await cache.close();
  await expect(get('a')).rejects.toThrow(ClosedError);
  await turn();
  expect(ids).not.toHaveBeenCalled();
});

test('a byId made for each request shares one filter', async () => {
  const { ids, byId } = setUp();
  await byId().ready();
  for (const id of 'xyz') expect(await byId()(id)).toBeUndefined();
  expect(ids).toHaveBeenCalledTimes(1);
});

test('another ids function under one name hides nothing, lists nothing and is reported', async () => {
  const { errors, byId } = setUp();
  await byId().ready();
  const other = vi.fn(async () => ['b']);
  expect(await byId(other)('b')).toBe('b');
  expect(other).not.toHaveBeenCalled();
  expect(errors.mock.calls).toMatchObject([[{ source: 'ids' }]]);
});

test('a listing ends at origin.timeout, and its late answer is ignored', async () => {
  const { clock, ids, byId } = setUp({ origin: { timeout: '2s' } });
  let answer = (_: string[]) => {};
  ids.mockReturnValueOnce(new Promise((resolve) => (answer = resolve)));
  const get = byId();
  const ready = get.ready();
  await turn();
  clock.advance('2s');
  await expect(ready).rejects.toThrow(TimeoutError);
  await get.ready();
  answer([]);
  await turn();
  expect(await get('a')).toBe('a');
});

test.each([0, '5s'])('close ends a wait for the filter, with an indexLag of %s', async (indexLag) => {
  const { cache, byId } = setUp({ indexLag });
  await cache.expireAll();
  const ready = byId(never)
    .ready()
    .catch((error) => error);
  await turn();
  await cache.close();
  expect(await ready).toBeInstanceOf(ClosedError);
});

test('the filter outlasts the clearing of a scope, but not of everything', async () => {
  const { cache, byId } = setUp();
  const get = byId();
  await get.ready();
  await cache.clear({ scope: 'ann' });
  expect(await get('x')).toBeUndefined();
  await cache.clear();
  expect(await get('x')).toBe('x');
});
