import { randomId } from '../support/clock.js';
import { type ManualClock, manualClock } from './manual-clock.js';

/** A test framework's `it` or `test`. A case fails by rejecting. */
export type DefineTest = (name: string, run: () => Promise<void>) => unknown;

/** Gives a handle on the store of that name. Each case uses new names, and closes what it opens. */
export type OpenStore<T> = (context: { name: string; clock: ManualClock }) => T | Promise<T>;

export interface ConformanceOptions {
  /** `false` if each handle has a store of its own, as in memory. Leaves out the cases on sharing. */
  readonly shared?: boolean;
}

interface Stores<T> {
  readonly clock: ManualClock;
  /** One more handle on the case's store. */
  another(): Promise<T>;
  /** A handle under another cache's name. */
  stranger(): Promise<T>;
}

export type Cases<T> = Record<string, (handle: T, stores: Stores<T>) => Promise<void>>;

export function defineCases<T extends { close(): Promise<void> }>(
  it: DefineTest,
  open: OpenStore<T>,
  cases: Cases<T>,
): void {
  for (const [title, run] of Object.entries(cases)) {
    it(title, async () => {
      const name = `conformance-${randomId()}`;
      const clock = manualClock();
      const handles: T[] = [];
      const opener = (name: string) => async () => {
        const handle = await open({ name, clock });
        handles.push(handle);
        return handle;
      };
      const another = opener(name);
      try {
        await run(await another(), { clock, another, stranger: opener(`${name}:other`) });
      } finally {
        await Promise.all(handles.map((handle) => handle.close()));
      }
    });
  }
}

export function check(holds: boolean, rule: string): void {
  if (!holds) throw new Error(`Broken rule: ${rule}.`);
}

export function checkEqual(actual: unknown, expected: unknown, rule: string): void {
  const [got, wanted] = [actual, expected].map((value) => String(JSON.stringify(value)));
  check(got === wanted, `${rule}; expected ${wanted?.slice(0, 200)} but got ${got?.slice(0, 200)}`);
}

export const pause = (delay: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, delay));

/** Polls in real time, since a server does not follow the test's clock. */
export async function eventually(holds: () => Promise<boolean>, rule: string): Promise<void> {
  const deadline = performance.now() + 10_000;
  while (!(await holds())) {
    check(performance.now() < deadline, rule);
    await pause(20);
  }
}

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
