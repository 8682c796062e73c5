import { DROPPED, UNTOUCHED } from '../entry/entry.js';
import { keySubject } from '../entry/keys.js';
import type { Region } from '../entry/vectors.js';
import type { Change } from './change.js';
import { clearsEverything, type Subjects, subjectsOfChange } from './subjects.js';
import { Drops, type Mark, Outdatings, type Reach, reachOf } from './tables.js';

/** What the mirror needs to know of a result. An `Entry` works these out only if they are read. */
export interface Dependent extends Subjects {
  readonly keySubject: number;
  readonly regions: readonly Region[];
}

/** A result loaded too soon after a change meets it again at these times; `Infinity` if there is none. */
export interface Settling {
  readonly dropsAt: number;
  readonly outdatesAt: number;
}

const VECTOR_BYTES = 32 * 2 ** 20;
const EVERYTHING = 0;
const always: Reach = () => true;

/** What a run of changes has dropped and outdated, in a form that judges a result in a few look-ups. */
export class Mirror {
  /** Everything stamped before this is dropped. */
  floor = 0;
  readonly #keys = new Drops();
  readonly #drops = new Drops();
  readonly #outdatings = new Outdatings();
  readonly #expiries = new Outdatings();
  readonly #laggingClears = new Outdatings();
  #withVectors: Mark[] = [];
  #vectorBytes = 0;

  apply(change: Change, mark: Mark): void {
    if (change.key) this.#keys.add(keySubject(change.key), mark);
    else if (change.kind === 'expireAll') this.#expiries.add(EVERYTHING, mark);
    else if (clearsEverything(change)) {
      this.floor = mark.position;
      if (mark.settlesAt > 0) this.#laggingClears.add(EVERYTHING, mark);
    } else {
      const { drops, outdates } = subjectsOfChange(change);
      for (const subject of drops) this.#drops.add(subject, mark);
      for (const subject of outdates) this.#outdatings.add(subject, mark);
      if (mark.vectors) this.#keepVectors(mark);
    }
  }

  drops(result: Dependent, since: number): boolean {
    return (
      since < this.floor ||
      (since < this.#keys.latest && since < this.#keys.lastPosition(result.keySubject)) ||
      (since < this.#drops.latest &&
        result.drops.some((subject) => since < this.#drops.lastPosition(subject)))
    );
  }

  /** The verdict on a result whose load began at position `since`. */
  judge(result: Dependent, since: number): number {
    if (this.drops(result, since)) return DROPPED;
    let verdict =
      since < this.#expiries.latest ? this.#expiries.firstAfter(EVERYTHING, since, always) : UNTOUCHED;
    if (since < this.#outdatings.latest) {
      const reaches = reachOf(result);
      for (const subject of result.outdates) {
        verdict = Math.min(verdict, this.#outdatings.firstAfter(subject, since, reaches));
      }
    }
    return verdict;
  }

  /** The changes that the origin may not have reflected yet when a load began at `startedAt`. */
  settling(result: Omit<Dependent, 'keySubject'>, startedAt: number): Settling {
    let dropsAt = this.#laggingClears.settlesAfter(EVERYTHING, startedAt, always);
    let outdatesAt = this.#expiries.settlesAfter(EVERYTHING, startedAt, always);
    if (startedAt < this.#drops.settlesAt) {
      for (const subject of result.drops)
        dropsAt = Math.min(dropsAt, this.#drops.settlesAfter(subject, startedAt));
    }
    const reaches = reachOf(result);
    for (const subject of result.outdates) {
      outdatesAt = Math.min(outdatesAt, this.#outdatings.settlesAfter(subject, startedAt, reaches));
    }
    return { dropsAt, outdatesAt };
  }

  /** The position of the last change to any of the result's subjects. */
  lastChange(result: Dependent): number {
    let last = Math.max(this.floor, this.#expiries.latest, this.#keys.lastPosition(result.keySubject));
    for (const subject of result.drops) last = Math.max(last, this.#drops.lastPosition(subject));
    for (const subject of result.outdates) last = Math.max(last, this.#outdatings.lastPosition(subject));
    return last;
  }

  /** A change that loses its vectors reaches every result, so forgetting them is safe. */
  #keepVectors(mark: Mark): void {
    const bytesOf = ({ vectors = [] }: Mark) =>
      vectors.reduce((sum, vector) => sum + vector.byteLength + 200, 0);
    this.#withVectors.push(mark);
    this.#vectorBytes += bytesOf(mark);
    if (this.#vectorBytes <= VECTOR_BYTES) return;
    for (const old of this.#withVectors.splice(0, Math.ceil(this.#withVectors.length / 4))) {
      this.#vectorBytes -= bytesOf(old);
      old.vectors = undefined;
    }
  }
}
