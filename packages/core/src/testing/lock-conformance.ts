import type { Lock } from '../origin/lock.js';
import {
  type Cases,
  check,
  checkEqual,
  type DefineTest,
  defineCases,
  eventually,
  type OpenStore,
  pause,
  range,
} from './suite.js';

const LONG = 60_000;

const held = async (lock: Lock, keys: string[]) => (await lock.acquire(keys, LONG)).map(Boolean);
const takes = (lock: Lock, key: string) => async () => (await held(lock, [key]))[0] === true;

const owning: Cases<Lock> = {
  async 'gives a key to one owner, who may renew it'(lock, { another }) {
    const other = await another();
    const long = '-._'.padEnd(100, 'z');
    checkEqual(await held(lock, ['a', long]), [true, true], 'a free key is granted');
    checkEqual(await held(other, ['a', 'A', long]), [false, true, false], 'a held key is refused');
    checkEqual(await held(lock, ['A', 'a']), [false, true], 'only the holder renews');
  },
  async 'accepts empty batches'(lock) {
    await lock.release([]);
    checkEqual(await held(lock, []), [], 'no keys get no answers');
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
    checkEqual(await held(other, ['a', 'b']), [false, false], 'only the holder can release');
    await lock.release(['a']);
    await eventually(takes(other, 'a'), 'a released key is free');
    checkEqual(await held(other, ['b']), [false], 'other keys stay held');
    checkEqual(await held(lock, ['a']), [false], 'a released key is no longer ours');
  },
  async 'does not call a lease unused that is renewed, or was just released'(lock, { another }) {
    const other = await another();
    await lock.acquire(['a', 'b'], LONG);
    checkEqual(await lock.acquire(['a'], LONG), [true], 'a renewed lease is in use');
    await lock.release(['b']);
    await eventually(async () => {
      const [grant] = await other.acquire(['b'], LONG);
      check(grant !== 'unused', 'a released lease has been used');
      return grant === true;
    }, 'a released key is free');
  },
  async 'keeps names apart'(lock, { stranger }) {
    await lock.acquire(['a'], LONG);
    checkEqual(await held(await stranger(), ['a']), [true], 'each name has its own leases');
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
    checkEqual(await held(lock, ['a']), [false], 'a late release leaves the new holder alone');
  },
  async 'lengthens a lease on renewal'(lock, { another }) {
    await lock.acquire(['a'], 100);
    await lock.acquire(['a'], LONG);
    await pause(200);
    checkEqual(await held(await another(), ['a']), [false], 'a renewed lease lasts');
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
