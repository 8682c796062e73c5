import { limits } from '../support/limits.js';
import { refuse, withinLimit } from '../support/options.js';

export type Vector = ArrayLike<number>;

/** Only a vector whose cosine with `center` is at least `cutoff` could enter the result. */
export interface Region {
  readonly center: Float32Array;
  readonly cutoff: number;
}

/** Covers 32-bit rounding here and in the origin. */
const ROUNDING = 1e-4;

function checkVector(value: unknown, name: string): Vector {
  if (!Array.isArray(value) && !ArrayBuffer.isView(value)) refuse(name, 'a list of numbers', value);
  const vector = value as Vector;
  if (typeof vector[0] !== 'number') refuse(name, 'a list of numbers', value);
  withinLimit(name, vector.length, limits.vectorDimensions, 'dimensions');
  return vector;
}

/** Copies of a model's reply to `count` texts. */
export function checkEmbeddings(reply: unknown, count: number, caller: string): Float32Array[] {
  if (!Array.isArray(reply)) refuse(`What ${caller} gives`, 'a list of vectors', reply);
  if (reply.length !== count)
    refuse(`The number of vectors from ${caller}`, `${count}, one for each text`, reply.length);
  const name = `Each vector from ${caller}`;
  return Array.from(reply, (item) => {
    const given = checkVector(item, name);
    if (given.length !== reply[0].length)
      refuse(name, `${reply[0].length} numbers long, like the first`, given.length);
    const vector = new Float32Array(given);
    for (let i = 0; i < vector.length; i++) {
      if (typeof given[i] !== 'number' || !Number.isFinite(vector[i]))
        refuse(name, 'finite numbers', given[i]);
    }
    return vector;
  });
}

/** A copy of length 1. A vector with no direction becomes NaNs, which reach everything. */
export function unitVector(value: unknown, name: string): Float32Array {
  const vector = checkVector(value, name);
  let squares = 0;
  for (let i = 0; i < vector.length; i++) squares += (vector[i] as number) ** 2;
  const length = Number.isFinite(squares) && squares > 1e-200 ? Math.sqrt(squares) : Number.NaN;
  const unit = new Float32Array(vector.length);
  for (let i = 0; i < unit.length; i++) unit[i] = (vector[i] as number) / length;
  return unit;
}

/** Many times faster than `Array.from`, which boxes each number. */
export function toNumbers(vector: Float32Array): number[] {
  const numbers = new Array<number>(vector.length);
  for (let i = 0; i < vector.length; i++) numbers[i] = vector[i] as number;
  return numbers;
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += (a[i] as number) * (b[i] as number);
  return sum;
}

/** True unless the unit vector is certainly outside the region. */
export const mayEnter = (vector: Float32Array, { center, cutoff }: Region): boolean =>
  vector.length !== center.length || !(dot(vector, center) < cutoff - ROUNDING);
