import {
  ChangeNotLoggedError,
  createCache,
  memoryChangeLog,
  memoryTier,
  UnavailableError,
} from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';

/** A store whose every call goes through `fault`, while one is set. */
function faulty(store, name = store.name) {
  const control = { fault: undefined, calls: 0, store: { ...store, name } };
  for (const [method, call] of Object.entries(store)) {
    if (typeof call !== 'function' || method === 'watch' || method === 'close') continue;
    control.store[method] = (...args) => {
      control.calls++;
      return control.fault ? control.fault(method, () => call(...args)) : call(...args);
    };
  }
  return control;
}

const down = () => Promise.reject(new Error('down'));
const frozen = () => new Promise(() => {});

function setUp(options = {}) {
  const clock = manualClock();
  const upper = faulty(memoryTier({ name: 'upper', clock, traits: { timeout: 40 } }));
  const lower = memoryTier({ name: 'lower', clock });
  const sharedLog = memoryChangeLog();
  const log = faulty({ ...sharedLog, watch() {} }, 'log');
  const errors = vi.fn();
  const open = (own) => {
    const cache = createCache({ name: 'kb', clock, indexLag: 0, tiers: [upper.store, lower], ...own });
    cache.on('error', errors);
    onTestFinished(() => {
      upper.fault = log.fault = undefined;
      return cache.close();
    });
    return cache;
  };
  /** Moves the clock in steps, so that each retry can end before the next is due. */
  const pass = async (seconds) => {
    for (let step = 0; step < seconds * 2; step++) {
      clock.advance(500);
      await new Promise(setImmediate);
    }
  };
  const cache = open({ changeLog: log.store, ...options });
  return { cache, other: open({ changeLog: sharedLog }), upper, lower, log, errors, pass, clock };
}

describe('a failing tier', () => {
  it.each([
    ['is down', down],
    ['is frozen', frozen],
    ['throws', () => expect.unreachable('a tier that throws')],
  ])('that %s is skipped, reported, and used again when it is back', async (_, fault) => {
    const { cache, upper, errors, pass } = setUp({ memory: false });
    const recovered = vi.fn();
    cache.on('recovered', recovered);
    await cache.set('k', 1);
    await cache.flush();
    upper.fault = fault;
    expect(await cache.get('k')).toBe(1);
    expect(errors).toHaveBeenCalledExactlyOnceWith({ source: 'upper', error: expect.any(Error) });
    expect(cache.stats().tiers.upper).toMatchObject({ available: false, errors: 1 });

    const { calls } = upper;
    expect([await cache.get('k'), await cache.getOrLoad('new', () => 2)]).toEqual([1, 2]);
    expect(upper.calls).toBe(calls);

    upper.fault = undefined;
    await pass(1);
    await cache.get('k');
    expect(cache.stats().tiers.upper).toMatchObject({ available: true, hits: 1 });
    expect(recovered).toHaveBeenCalledExactlyOnceWith({ source: 'upper' });
  });

  it('is not confused with a blocked event loop', async () => {
    const { cache, upper } = setUp({ memory: false });
    await cache.set('k', 1);
    await cache.flush();
    upper.fault = async (_, call) => {
      await null;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      await new Promise((resolve) => setTimeout(resolve, 1));
      return call();
    };
    await cache.get('k');
    expect(cache.stats().tiers.upper).toMatchObject({ hits: 1, errors: 0 });
  });

  it('that is only full keeps serving reads', async () => {
    const { cache, upper } = setUp({ memory: false });
    await cache.set('k', 1);
    await cache.flush();
    upper.fault = (method, call) => (method === 'set' ? down() : call());
    await cache.set('other', 2);
    await cache.flush();
    await cache.get('k');
    expect(cache.stats().tiers.upper).toMatchObject({ available: true, hits: 1, errors: 1 });
  });

  it('erases what was removed while it was down', async () => {
    const { cache, upper, pass } = setUp();
    await cache.set('k', 'secret', { documents: ['d'] });
    await cache.flush();
    upper.fault = down;
    await cache.documents.removed('d');
    await cache.flush();
    upper.fault = undefined;
    expect(await upper.store.usage()).toMatchObject({ entries: 1 });
    await pass(5);
    expect(await upper.store.usage()).toMatchObject({ entries: 0 });
  });

  it('that cannot keep up has writes skipped rather than queued without end', async () => {
    const { cache, upper, errors } = setUp({ memory: false });
    const held = [];
    upper.fault = (method, call) =>
      method === 'set' ? new Promise((resolve) => held.push(resolve)) : call();
    const big = new Uint8Array(15 * 2 ** 20);
    await Promise.all(Array.from({ length: 12 }, (_, i) => cache.getOrLoad(`k${i}`, () => big)));
    expect(errors).toHaveBeenCalledWith({
      source: 'upper',
      error: expect.objectContaining({ message: expect.stringMatching(/not keeping up/) }),
    });
    upper.fault = undefined;
    for (const resolve of held) resolve();
  });

  it('is warned of a few times at most when nobody listens', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const tier = faulty(memoryTier());
    let attempt = 0;
    tier.fault = (method, call) =>
      method === 'set' ? Promise.reject(new Error(`full ${attempt++}`)) : call();
    const cache = createCache({ name: 'kb', tiers: [tier.store] });
    for (const key of 'abcde') await cache.set(key, 1).then(cache.flush);
    await cache.close();
    expect(attempt).toBe(5);
    expect(warn.mock.calls).toEqual([0, 1, 2].map((n) => ['%s', expect.stringContaining(`full ${n}`)]));
  });
});

describe('an unreachable change log', () => {
  it('leaves entries trusted for maxChangeLag, stale options or not, and then own loads only', async () => {
    const { cache, log, pass } = setUp({
      maxChangeLag: '10s',
      staleIfError: '1h',
      staleWhileRevalidate: '1h',
    });
    await cache.set('k', 'stored');
    log.fault = down;
    await pass(8.5);
    expect(await cache.get('k')).toBe('stored');
    await pass(1.5);
    await expect(cache.getOrLoad('k', down)).rejects.toThrow('down');
    expect(await cache.getOrLoad('k', () => 'own')).toBe('own');
    await pass(8.5);
    expect(await cache.get('k')).toBe('own');
    await pass(1.5);
    expect(await cache.get('k')).toBeUndefined();
    expect(cache.stats()).toMatchObject({
      missesByReason: { unconfirmed: 3 },
      changeLog: { current: false },
    });

    log.fault = undefined;
    await pass(3);
    expect(await cache.get('k')).toBe('own');
  });

  it('rejects a change, which holds here, is erased here, and reaches the others later', async () => {
    const { cache, other, log, lower, pass } = setUp();
    await other.set('k', 'secret', { documents: ['d'] });
    await other.flush();
    expect(await cache.get('k')).toBe('secret');
    log.fault = down;
    await expect(cache.documents.removed('d')).rejects.toThrow(ChangeNotLoggedError);
    await cache.flush();
    expect([await cache.get('k'), await other.get('k')]).toEqual([undefined, 'secret']);
    expect([(await lower.usage()).entries, cache.stats().changeLog.unlogged]).toEqual([0, 1]);

    log.fault = undefined;
    await pass(2);
    expect([await other.get('k'), cache.stats().changeLog.unlogged]).toEqual([undefined, 0]);
  });

  it('that can never be opened leaves the instance running alone', async () => {
    const { cache, log, errors } = setUp({ tiers: [] });
    log.fault = () => Promise.reject(new UnavailableError('no disk'));
    await cache.set('k', 1);
    expect(await cache.get('k')).toBe(1);
    expect(cache.stats().changeLog).toMatchObject({ name: 'memory', current: true });
    expect(errors).toHaveBeenCalledWith({ source: 'log', error: new UnavailableError('no disk') });
  });
});
