import type { Clock } from '../support/clock.js';
import { type Duration, duration } from '../support/options.js';

export interface ManualClock extends Clock {
  /** Moves time on, and runs each timer that falls due at its own moment. */
  advance(by: Duration): void;
}

interface Timer {
  readonly due: number;
  readonly run: () => void;
}

/** A clock that moves only when told to, with seeded randomness. */
export function manualClock({ start = Date.now(), seed = 1 } = {}): ManualClock {
  let now = start;
  let state = seed;
  const timers = new Set<Timer>();

  function nextTimer(until: number): Timer | undefined {
    let next: Timer | undefined;
    for (const timer of timers) if (timer.due <= until && (!next || timer.due < next.due)) next = timer;
    return next;
  }

  return {
    now: () => now,
    random() {
      state = (state + 0x9e3779b9) | 0;
      const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
      const more = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
      return ((more ^ (more >>> 16)) >>> 0) / 2 ** 32;
    },
    setTimer(run, delay) {
      const timer = { due: now + delay, run };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    advance(by) {
      const until = now + duration(by, 'by');
      for (let timer = nextTimer(until); timer; timer = nextTimer(until)) {
        timers.delete(timer);
        now = Math.max(now, timer.due);
        timer.run();
      }
      now = until;
    },
  };
}
