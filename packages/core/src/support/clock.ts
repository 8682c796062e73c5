export type Cancel = () => void;

/** Time and chance, so that tests and simulations can supply their own. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** In [0, 1). */
  random(): number;
  /** Calls `run` once after `delay` ms. A `background` timer does not keep the process alive. */
  setTimer(run: () => void, delay: number, background?: boolean): Cancel;
}

/** `setTimeout` fires at once for anything longer. */
const LONGEST_DELAY = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  setTimer(run, delay, background) {
    const timer = setTimeout(run, Math.min(delay, LONGEST_DELAY));
    if (background) (timer as unknown as { unref?(): void }).unref?.();
    return () => clearTimeout(timer);
  },
};

/** A random whole number in [1, 2^52]. Works on insecure origins, which lack `randomUUID`. */
export function randomId(): number {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return (high >>> 12) * 2 ** 32 + low + 1;
}
