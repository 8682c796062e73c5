import type { Lock } from '../origin/lock.js';
import {
  type Cases,
  checkEqual,
  type DefineTest,
  defineCases,
  eventually,
  type OpenStore,
  pause,
  range,
} from './suite.js';

const LONG = 60_000;

const takes = (lock: Lock, key: string) => async () => (await lock.acquire([key], LONG))[0] === true;

const owning: Cases<Lock> = {
  async 'gives a key to one owner, who may renew it'(lock, { another }) {
    const other = await another();
    const long = '-._'.padEnd(100, 'z');
    checkEqual(await lock.acquire(['a', long], LONG), [true, true], 'a free key is granted');
    checkEqual(await other.acquire(['a', 'A', long], LONG), [false, true, false], 'a held key is refused');
    checkEqual(await lock.acquire(['A', 'a'], LONG), [false, true], 'only the holder renews');
  },
  async 'accepts empty batches'(lock) {
    await lock.release([]);
    checkEqual(await lock.acquire([], LONG), [], 'no keys get no answers');
  },
  async 'has one winner for each key in a race'(lock, { another }) {
    const keys = range(50).map((n) => `key-${n}`);
    const locks = [lock, await another(), await another(), await another()];
    const answers = await Promise.all(locks.map((owner) => owner.acquire(keys, LONG)));
    for (const n of keys.keys()) checkEqual(answers.filter((won) => won[n]).length, 1, 'one owner wins');
  },
  async 'releases only the named keys, and only for their holder'(lock, { another }) {
    const other = await another();
    await lock.acquire(['a', 'b'], LONG);
    await other.release(['a', 'b', 'unheld']);
    checkEqual(await other.acquire(['a', 'b'], LONG), [false, false], 'only the holder can release');
    await lock.release(['a']);
    await eventually(takes(other, 'a'), 'a released key is free');
    checkEqual(await other.acquire(['b'], LONG), [false], 'other keys stay held');
    checkEqual(await lock.acquire(['a'], LONG), [false], 'a released key is no longer ours');
  },
  async 'keeps names apart'(lock, { stranger }) {
    await lock.acquire(['a'], LONG);
    checkEqual(await (await stranger()).acquire(['a'], LONG), [true], 'each name has its own leases');
  },
  async 'closes before any use, and twice'(lock) {
    await lock.close();
    await lock.close();
  },
};

const expiring: Cases<Lock> = {
  async 'ends a lease in real time, after which its old holder cannot release it'(lock, { another }) {
    const other = await another();
    await lock.acquire(['a'], 50);
    await eventually(takes(other, 'a'), 'a lease ends');
    await lock.release(['a']);
    checkEqual(await lock.acquire(['a'], LONG), [false], 'a late release leaves the new holder alone');
  },
  async 'lengthens a lease on renewal'(lock, { another }) {
    await lock.acquire(['a'], 100);
    await lock.acquire(['a'], LONG);
    await pause(200);
    checkEqual(await (await another()).acquire(['a'], LONG), [false], 'a renewed lease lasts');
  },
};

const hinting: Cases<Lock> = {
  async 'tells a refused owner of the release'(lock, { another }) {
    const other = await another();
    const heard = new Set<string>();
    other.watch((key) => heard.add(key));
    // A hint may be lost while the watcher connects, so each round uses a new key.
    let round = 0;
    await eventually(async () => {
      const keys = [`key-${round++}`];
      await lock.acquire(keys, LONG);
      await other.acquire(keys, LONG);
      await lock.release(keys);
      return [...heard].some((key) => key.startsWith('key-'));
    }, 'a release is announced');
  },
};

export interface LockConformanceOptions {
  /** `false` if a lease lasts as long as its owner lives, as with Web Locks. */
  readonly expires?: boolean;
  /** `false` if waiters learn of a release only by polling. */
  readonly hints?: boolean;
}

/** Defines the tests that every `Lock` must pass. Each handle is one owner. */
export function lockConformance(
  it: DefineTest,
  open: OpenStore<Lock>,
  { expires = true, hints = true }: LockConformanceOptions = {},
): void {
  defineCases(it, open, { ...owning, ...(expires && expiring), ...(hints && hinting) });
}
