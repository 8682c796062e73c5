// One more instance of a side's cache, for the cases that need several processes.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { english } from '../cases/trials.ts';
import type { Contender, Stack } from '../contenders/contender.ts';
import { type Name, openContender } from '../contenders/index.ts';
import { serve, sharedNow } from './processes.ts';
import { range } from './timing.ts';

const { answer, citedBy } = english();
let contender: Contender;
let loads = 0;
let arrival: Promise<number>;

const instance = {
  async open(name: Name, stack: Stack, loadMs: number): Promise<void> {
    async function load(key: string) {
      loads++;
      if (loadMs > 0) await sleep(loadMs);
      return answer(key);
    }
    contender = await openContender(name, { ...stack, load, citedBy });
    await contender.get('opens the stores');
  },
  /** Gives the number of loads that these reads caused here. */
  async read(key: string, callers: number): Promise<number> {
    const before = loads;
    const values = await Promise.all(range(callers).map(() => contender.read(key)));
    for (const value of values) assert.deepEqual(value, answer(key));
    return loads - before;
  },
  expectChange(): void {
    arrival = new Promise((resolve) => {
      const stop = contender.cache?.on('change', () => {
        resolve(sharedNow());
        stop?.();
      });
    });
  },
  arrival: () => arrival,
};

export type Instance = typeof instance;
serve(instance);
