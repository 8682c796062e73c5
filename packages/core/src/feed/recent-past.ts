/** The most notes kept for one window. */
const STEPS = 32;

/**
 * Where the log stood `window` ms ago, by this instance's clock. A new subscriber is sent what came since, as
 * a server may not reflect that yet. Without this, all that it loads at first would have to expire early.
 */
export class RecentPast {
  /** The log went on from `position` no sooner than `from`, and reached the next note's position by `until`. */
  #notes: { readonly position: number; readonly from: number; until: number }[] = [];
  #unknownUntil = Number.NEGATIVE_INFINITY;

  constructor(private readonly window: number) {}

  /** The change after `position` has just been seen. */
  note(position: number, now: number): void {
    const last = this.#notes.at(-1);
    if (last && now - last.from <= this.window / STEPS) last.until = Math.max(last.until, now);
    else this.#notes = [...this.#within(now), { position, from: now, until: now }];
  }

  /** Changes may have been made a moment ago that were not noted. */
  forget(now: number): void {
    this.#notes = [];
    this.#unknownUntil = now + this.window;
  }

  /** The last position before the window, or `undefined` if it is not known. */
  start(head: number, now: number): number | undefined {
    return now < this.#unknownUntil ? undefined : (this.#within(now)[0]?.position ?? head);
  }

  #within(now: number) {
    return this.#notes.filter(({ until }) => until + this.window > now);
  }
}
