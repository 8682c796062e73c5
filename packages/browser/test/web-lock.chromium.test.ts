import { randomId } from '@ragtier/core/backend';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { WebLock } from '../src/tabs/web-lock.js';

const LONG = 60_000;

function owners() {
  const name = `test-${randomId()}`;
  const [first, second] = [new WebLock(name, navigator.locks), new WebLock(name, navigator.locks)];
  onTestFinished(async () => void (await Promise.all([first.close(), second.close()])));
  const webLocks = async () =>
    (await navigator.locks.query()).held?.filter((lock) => lock.name?.includes(name));
  return { first, second, webLocks };
}

afterEach(() => vi.restoreAllMocks());

it('takes a batch with two Web Locks, and broadcasts nothing if nobody was refused', async () => {
  const { first, webLocks } = owners();
  const request = vi.spyOn(navigator.locks, 'request');
  const post = vi.spyOn(BroadcastChannel.prototype, 'postMessage');
  const keys = Array.from({ length: 256 }, (_, n) => `key-${n}`);
  await first.acquire(keys, LONG);
  await Promise.all(keys.map((key) => first.release([key])));
  expect(request).toHaveBeenCalledTimes(2);
  expect(post).not.toHaveBeenCalled();
  await expect.poll(webLocks).toEqual([]);
});

it('holds nothing while the page is away', async () => {
  const { first, second, webLocks } = owners();
  await first.acquire(['a'], LONG);
  const racing = first.acquire(['b'], LONG);
  dispatchEvent(new Event('pagehide'));
  await racing;
  await first.acquire(['a'], LONG);
  await expect.poll(webLocks).toEqual([]);

  dispatchEvent(new Event('pageshow'));
  await first.acquire(['a'], LONG);
  expect(await second.acquire(['a', 'b'], LONG)).toEqual([false, true]);
});

it('takes the turn from an owner that hangs in it', async () => {
  const { first, second } = owners();
  const query = vi.spyOn(navigator.locks, 'query').mockReturnValueOnce(new Promise(() => {}));
  void first.acquire(['a'], LONG);
  await vi.waitFor(() => expect(query).toHaveBeenCalled());
  expect(await second.acquire(['a'], LONG)).toEqual([true]);
});
