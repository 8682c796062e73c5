import { manualClock, sampleRecord } from '@ragtier/core/testing';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { builtInWorkerUrl, Thread } from '../src/sql-js/thread.js';
import { SqlJsTier } from '../src/sql-js/tier.js';

const MAX = 2 ** 20;

function open(workerUrl?: string) {
  const clock = manualClock();
  const report = vi.fn();
  const tier = new SqlJsTier({ maxBytes: MAX, workerUrl, clock, report });
  onTestFinished(() => tier.close());
  const running = () => vi.waitUntil(() => tier.get([]).then(() => tier.isRunning), 20_000);
  const holds = async (...keys: string[]) => (await tier.get(keys)).map(Boolean);
  return { tier, clock, report, running, holds };
}

/** Gives the workers that have been called so far. */
function spyOnWorkers() {
  const { mock } = vi.spyOn(Worker.prototype, 'postMessage');
  return () => [...new Set(mock.contexts as Worker[])];
}

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

it('answers every call while the worker has not started', async () => {
  const { tier, holds } = open(URL.createObjectURL(new Blob([''], { type: 'text/javascript' })));
  await tier.set(Array.from({ length: 200 }, (_, n) => sampleRecord(`k${n}`, { size: 10_000 })));
  expect(await holds('k0', 'absent')).toEqual([true, false]);
  expect((await tier.usage()).bytes).toBeLessThanOrEqual(MAX);
  expect(tier.isRunning).toBe(false);
});

it('hands the worker the early writes, less those that were erased', async () => {
  const { tier, running, holds } = open();
  await tier.set([sampleRecord('kept'), sampleRecord('gone', { tags: [1] })]);
  await tier.erase({ by: 'tag', tags: [1], before: { epoch: 1, position: 1 } });
  await running();
  expect(await holds('kept', 'gone')).toEqual([true, false]);
});

it('stays within maxBytes', async () => {
  const { tier, running, holds } = open();
  await running();
  await tier.set(Array.from({ length: 256 }, (_, n) => sampleRecord(`k${n}`, { size: 10_000 })));
  expect((await tier.usage()).bytes).toBeLessThanOrEqual(MAX);
  expect(await holds('k0', 'k255')).toEqual([false, true]);
});

it('reports a worker that cannot load, and waits longer before each new try', async () => {
  const { tier, clock, report } = open(URL.createObjectURL(new Blob(['throw new Error("broken")'])));
  for (const tries of [1, 2]) {
    await tier.get(['a']);
    await vi.waitFor(() => expect(report).toHaveBeenCalledTimes(tries), 20_000);
    await expect(tier.get(['a'])).rejects.toThrow(/The sql.js worker failed/);
    clock.advance('1s');
  }
  await expect(tier.set([])).rejects.toThrow(/The sql.js worker failed/);
});

it('rejects the calls to a worker that died silently, and starts an empty one later', async () => {
  const workers = spyOnWorkers();
  const { tier, clock, running, holds } = open();
  await running();
  await tier.set([sampleRecord('a')]);
  workers()[0]?.terminate();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const calls = Promise.allSettled([tier.get(['a']), tier.usage()]);
  vi.runAllTimers();
  vi.useRealTimers();
  expect(await calls).toMatchObject([{ reason: { code: 'TIMEOUT' } }, { reason: { code: 'TIMEOUT' } }]);

  clock.advance('1s');
  await running();
  await tier.set([sampleRecord('b')]);
  expect(await holds('a', 'b')).toEqual([false, true]);
});

it('ends the worker on close, and starts none afterwards', async () => {
  const workers = spyOnWorkers();
  const terminate = vi.spyOn(Worker.prototype, 'terminate');
  const [early, late] = [open(), open()];
  await early.tier.get([]);
  await early.tier.close();
  await late.running();
  await late.tier.close();
  await expect(late.tier.get([])).rejects.toMatchObject({ code: 'CLOSED' });
  expect(workers()).toHaveLength(1);
  expect(terminate.mock.contexts).toEqual(workers());
  expect(late.report).not.toHaveBeenCalled();
});

it('refuses a worker file from another release', async () => {
  const thread: Thread = new Thread(await builtInWorkerUrl(), (error) => thread.stop(error));
  await expect(thread.call((api) => api.open(0, MAX))).rejects.toThrow(/another release/);
});
