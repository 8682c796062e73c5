import { mayEnter, type Region } from '../entry/vectors.js';

/** A change as the mirror remembers it. All subjects of one change share one mark. */
export interface Mark {
  readonly position: number;
  readonly at: number;
  /** When the origin can be counted on to reflect it. */
  readonly settlesAt: number;
  vectors?: readonly Float32Array[] | undefined;
}

/** Stands for all that a table has forgotten. */
interface Floor {
  readonly position: number;
  readonly settlesAt: number;
}

const GENERATION_SIZE = 250_000;
/** Past this many multiplications, a result counts as reached without looking. */
const VECTOR_BUDGET = 2_000_000;

/** Bounds a table by forgetting its older half whole. That raises the floor: it costs hits, never correctness. */
class Generations<Value> {
  /** The position of the newest mark. */
  latest = 0;
  /** When the last of its changes settles. */
  settlesAt = 0;
  protected floor: Floor = { position: 0, settlesAt: 0 };
  protected young = new Map<number, Value>();
  protected old: Map<number, Value> | undefined;
  #oldFloor = this.floor;

  protected makeRoom(mark: Mark, used: number): boolean {
    const full = used >= GENERATION_SIZE;
    if (full) {
      this.floor = this.#oldFloor;
      this.#oldFloor = { position: this.latest, settlesAt: this.settlesAt };
      this.old = this.young;
      this.young = new Map();
    }
    this.latest = mark.position;
    this.settlesAt = Math.max(this.settlesAt, mark.settlesAt);
    return full;
  }
}

interface Drop extends Floor {
  /** When the drops before this one settle, for as long as any has not. */
  readonly earlier?: number[];
}

/** Where each subject was last dropped. */
export class Drops extends Generations<Drop> {
  add(subject: number, mark: Mark): void {
    const previous = this.settlesAt > mark.at ? this.#find(subject) : undefined;
    this.makeRoom(mark, this.young.size);
    if (!previous || previous.settlesAt <= mark.at) {
      this.young.set(subject, mark);
      return;
    }
    const earlier = previous.earlier ?? [];
    const half = earlier.length >>> 1;
    if ((earlier[half] as number) <= mark.at) earlier.splice(0, half + 1);
    earlier.push(previous.settlesAt);
    this.young.set(subject, { position: mark.position, settlesAt: mark.settlesAt, earlier });
  }

  lastPosition(subject: number): number {
    return (this.#find(subject) ?? this.floor).position;
  }

  /** The first moment after `time` at which one of the subject's drops settles. */
  settlesAfter(subject: number, time: number): number {
    const drop: Drop = this.#find(subject) ?? this.floor;
    return drop.earlier?.find((settlesAt) => settlesAt > time) ?? ifAfter(drop.settlesAt, time);
  }

  #find(subject: number): Drop | undefined {
    return this.young.get(subject) ?? this.old?.get(subject);
  }
}

const ifAfter = (settlesAt: number, time: number) =>
  settlesAt > time ? settlesAt : Number.POSITIVE_INFINITY;

/** Each time that a subject was outdated: the first one after a load starts its stale window. */
export class Outdatings extends Generations<Mark[]> {
  #count = 0;

  add(subject: number, mark: Mark): void {
    if (this.makeRoom(mark, this.#count++)) this.#count = 1;
    const marks = this.young.get(subject);
    if (marks) marks.push(mark);
    else this.young.set(subject, [mark]);
  }

  lastPosition(subject: number): number {
    return (this.young.get(subject) ?? this.old?.get(subject))?.at(-1)?.position ?? 0;
  }

  /** When a change after position `since` first reached the result: `Infinity` if none has, 0 if forgotten. */
  firstAfter(subject: number, since: number, reaches: Reach): number {
    if (since < this.floor.position) return 0;
    return this.#first(subject, 'position', since, reaches)?.at ?? Number.POSITIVE_INFINITY;
  }

  /** The first moment after `time` at which a change that reaches the result settles. */
  settlesAfter(subject: number, time: number, reaches: Reach): number {
    if (time >= this.settlesAt) return Number.POSITIVE_INFINITY;
    return this.#first(subject, 'settlesAt', time, reaches)?.settlesAt ?? ifAfter(this.floor.settlesAt, time);
  }

  #first(subject: number, order: 'position' | 'settlesAt', after: number, reaches: Reach): Mark | undefined {
    for (const marks of [this.old?.get(subject), this.young.get(subject)]) {
      if (!marks) continue;
      for (let i = indexAfter(marks, order, after); i < marks.length; i++) {
        if (reaches(marks[i] as Mark)) return marks[i];
      }
    }
    return undefined;
  }
}

/** In a list sorted by `field`, where the items above `value` begin. */
export function indexAfter<Field extends string>(
  items: readonly Record<Field, number>[],
  field: Field,
  value: number,
): number {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((items[middle] as Record<Field, number>)[field] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

export type Reach = (mark: Mark) => boolean;

/** Whether a change could alter a result. Only vectors on both sides can prove that it could not. */
export function reachOf(result: { readonly regions: readonly Region[] }): Reach {
  let regions: readonly Region[] | undefined;
  let budget = VECTOR_BUDGET;
  return ({ vectors }) => {
    if (!vectors) return true;
    regions ??= result.regions;
    for (const region of regions) {
      budget -= vectors.length * region.center.length;
      if (budget < 0 || vectors.some((vector) => mayEnter(vector, region))) return true;
    }
    return regions.length === 0;
  };
}
