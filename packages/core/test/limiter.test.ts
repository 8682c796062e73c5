import { OverloadError } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, it } from 'vitest';
import { Job } from '../src/origin/job.ts';
import { BACKGROUND, CALLER, Limiter } from '../src/origin/limiter.ts';

function setUp(limits) {
  const clock = manualClock({ start: 0 });
  const limiter = new Limiter(
    { concurrency: 1, queue: 100, rate: Infinity, timeout: 60_000, ...limits },
    clock,
  );
  const started = [];
  const ends = [];
  const submit = (name, priority = CALLER) => {
    const job = new Job(limiter, undefined, priority);
    const work = () => {
      started.push([name, clock.now()]);
      return new Promise((resolve) => ends.push(resolve));
    };
    return { job, outcome: job.run(work).catch((error) => error) };
  };
  const finishOne = async () => {
    ends.shift()();
    await new Promise(setImmediate);
  };
  return { clock, started, submit, finishOne, names: () => started.map(([name]) => name) };
}

it('puts callers ahead of background work, which a caller can hurry', async () => {
  const { submit, finishOne, names } = setUp({});
  submit('running');
  submit('refresh', BACKGROUND);
  const wanted = submit('wanted refresh', BACKGROUND);
  submit('caller');
  wanted.job.wantedBy(undefined, CALLER);
  for (const _ of [1, 2, 3]) await finishOne();
  expect(names()).toEqual(['running', 'caller', 'wanted refresh', 'refresh']);
});

it('lets a caller displace background work from a full queue', async () => {
  const { submit, finishOne, names } = setUp({ queue: 1 });
  submit('running');
  const refresh = submit('refresh', BACKGROUND);
  submit('caller');
  expect(await refresh.outcome).toBeInstanceOf(OverloadError);
  expect(await submit('one too many').outcome).toBeInstanceOf(OverloadError);
  await finishOne();
  expect(names()).toEqual(['running', 'caller']);
});

it.each([
  [3, [0, 0, 0, 1000, 1000, 1000, 2000]],
  [0.5, [0, 2000, 4000, 6000, 8000, 10_000, 12_000]],
])('starts at most %d loads a second', async (rate, times) => {
  const { submit, clock, started } = setUp({ rate, concurrency: 100 });
  for (const i of times.keys()) submit(i);
  for (let second = 0; second < 20; second++) {
    clock.advance('1s');
    await new Promise(setImmediate);
  }
  expect(started.map(([, at]) => at)).toEqual(times);
});

it('gives the wait in the queue a deadline', async () => {
  const { submit, clock, names } = setUp({ rate: 0.01, timeout: 1000 });
  submit('first');
  const second = submit('second');
  clock.advance('200s');
  expect(await second.outcome).toBeInstanceOf(OverloadError);
  expect(names()).toEqual(['first']);
});

it('keeps the slot of an aborted load until the origin has let go of it', async () => {
  const { submit, finishOne, names } = setUp({});
  submit('deaf to its signal').job.abort();
  submit('next');
  expect(names()).toHaveLength(1);
  await finishOne();
  expect(names()).toHaveLength(2);
});
