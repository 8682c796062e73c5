import { UnstorableError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import type { Platform } from '../../support/platform.js';
import { bytesOf, describeInstance, isPlain, kindOf, Obstacle } from '../inspect.js';
import * as format from './format.js';
import { Writer } from './writer.js';

/** The size from which an object is worth recognising when it is reached again. */
const LARGE_BYTES = 2 ** 16;

/**
 * Takes in a value, so that its size is known before its bytes are given a place.
 * Throws an `UnstorableError` for anything that would not come back as it went in, except that a class instance
 * becomes its own enumerable properties, a `Buffer` a `Uint8Array`, and a hole in an array `undefined`.
 */
export function prepareValue(value: unknown): Pick<Writer, 'size' | 'finish'> {
  try {
    // Shared objects can make a small value expand exponentially. So large repeats are at first only counted,
    // and are written out in a second pass once the whole is known to fit.
    let encoder = new Encoder(true);
    encoder.item(value, 0);
    if (encoder.hasSkipped) {
      encoder = new Encoder(false);
      encoder.item(value, 0);
    }
    encoder.out.expect(0);
    return encoder.out;
  } catch (thrown) {
    const obstacle = Obstacle.from(thrown);
    throw new UnstorableError(`Cannot store the value: ${obstacle.explain('value')}.`, obstacle.errorOptions);
  }
}

export function encodeValue(value: unknown, platform: Platform): Uint8Array {
  const prepared = prepareValue(value);
  const bytes = platform.allocate(prepared.size);
  prepared.finish(platform, bytes, 0);
  return bytes;
}

interface Shape {
  readonly keys: string[];
  readonly index: number;
}

const isNatural = (value: number): boolean => Object.is(value & (2 ** 30 - 1), value);

/** Such as an embedding. Short lists and lists of whole numbers are smaller item by item. */
const isListOfFloats = (list: unknown[]): list is number[] =>
  list.length >= 8 &&
  typeof list[0] === 'number' &&
  !isNatural(list[0]) &&
  list.findIndex((item) => typeof item !== 'number') < 0;

const areSame = (a: string[], b: string[]): boolean =>
  a.length === b.length && a.every((key, index) => key === b[index]);

class Encoder {
  readonly out = new Writer();
  hasSkipped = false;
  readonly #skipsRepeats: boolean;
  #largeSizes: Map<object, number> | undefined;
  readonly #shapesByText = new Map<string, Shape>();
  /** A guess that usually saves writing the keys out to look them up. */
  readonly #shapesByLastKey = new Map<string | undefined, Shape>();

  constructor(skipsRepeats: boolean) {
    this.#skipsRepeats = skipsRepeats;
  }

  item(value: unknown, depth: number): void {
    const out = this.out;
    if (typeof value === 'string') out.string(value);
    else if (typeof value === 'number') this.#number(value);
    else if (value === null) out.tag(format.NULL);
    else if (typeof value === 'object') this.#measuredObject(value, depth + 1);
    else if (typeof value === 'boolean') out.tag(value ? format.TRUE : format.FALSE);
    else if (value === undefined) out.tag(format.UNDEFINED);
    else if (typeof value === 'bigint') {
      out.tag(format.BIGINT);
      out.string(value.toString(16));
    } else throw new Obstacle(`is a ${typeof value}`);
  }

  #number(value: number): void {
    if (isNatural(value)) this.out.counted(format.NATURAL, value);
    else {
      this.out.tag(format.FLOAT);
      this.out.float(value);
    }
  }

  #measuredObject(value: object, depth: number): void {
    if (depth > limits.nesting) throw new Obstacle(`is nested more than ${limits.nesting} levels deep`);
    const knownSize = this.#largeSizes?.get(value);
    if (knownSize !== undefined) {
      this.out.charge(knownSize);
      this.hasSkipped = true;
      return;
    }
    const start = this.out.size;
    const shapes = this.#shapesByText.size;
    this.#object(value, depth);
    const size = this.out.size - start;
    // An object that brought a new shape will be smaller the next time.
    if (size >= LARGE_BYTES && this.#skipsRepeats && shapes === this.#shapesByText.size) {
      this.#largeSizes ??= new Map();
      this.#largeSizes.set(value, size);
    }
  }

  #object(value: object, depth: number): void {
    if (Array.isArray(value)) this.#array(value, depth);
    else if (isPlain(value)) this.#properties(value, Object.keys(value), depth);
    else this.#instance(value, depth);
  }

  #instance(value: object, depth: number): void {
    const kind = kindOf(value);
    if (kind === 'Date') {
      this.out.tag(format.DATE);
      this.out.float((value as Date).getTime());
    } else if (kind === 'Set' || kind === 'Map') {
      this.#collection(value as Set<unknown>, kind === 'Map', depth);
    } else if (format.BINARY_KINDS.includes(kind)) {
      this.out.counted(format.BINARY, format.BINARY_KINDS.indexOf(kind));
      this.out.bytes(ArrayBuffer.isView(value) ? bytesOf(value) : new Uint8Array(value as ArrayBuffer));
    } else {
      // A built-in such as a URL, an Error or a Response keeps its state out of sight. So does a class that
      // shows no properties, and a thenable stands for something that is not there yet.
      const keys = kind === 'Object' ? Object.keys(value) : [];
      if (keys.length === 0 || typeof (value as PromiseLike<unknown>).then === 'function') {
        throw new Obstacle(`is ${describeInstance(value)}, whose contents would be lost; use plain data`);
      }
      this.#properties(value, keys, depth);
    }
  }

  #array(list: unknown[], depth: number): void {
    const length = list.length;
    this.out.expect(length);
    if (isListOfFloats(list)) {
      this.out.counted(format.FLOATS, length);
      for (let index = 0; index < length; index++) this.out.float(list[index] as number);
      return;
    }
    this.out.counted(format.ARRAY, length);
    let index = 0;
    try {
      for (; index < length; index++) this.item(list[index], depth);
    } catch (thrown) {
      throw Obstacle.from(thrown).within(list, index);
    }
  }

  #collection(collection: Set<unknown> | Map<unknown, unknown>, isMap: boolean, depth: number): void {
    this.out.expect(collection.size);
    // A snapshot, so that the count stays true if a getter further down changes the collection.
    const entries = [...collection.entries()];
    this.out.counted(isMap ? format.MAP : format.SET, entries.length);
    entries.forEach(([key, value], index) => {
      try {
        if (isMap) this.item(key, depth);
        this.item(value, depth);
      } catch (thrown) {
        throw Obstacle.from(thrown).within(collection, index);
      }
    });
  }

  #properties(object: object, keys: string[], depth: number): void {
    const isDictionary = keys.length > format.MOST_SHAPE_KEYS;
    if (isDictionary) this.out.counted(format.DICTIONARY, keys.length);
    else this.#shape(keys);
    for (const key of keys) {
      try {
        if (isDictionary) this.out.string(key);
        this.item((object as Record<string, unknown>)[key], depth);
      } catch (thrown) {
        throw Obstacle.from(thrown).within(object, key);
      }
    }
  }

  #shape(keys: string[]): void {
    const lastKey = keys.at(-1);
    const guess = this.#shapesByLastKey.get(lastKey);
    if (guess && areSame(guess.keys, keys)) {
      this.out.counted(format.OLD_SHAPE, guess.index);
      return;
    }
    const text = JSON.stringify(keys);
    let shape = this.#shapesByText.get(text);
    if (shape) this.out.counted(format.OLD_SHAPE, shape.index);
    else {
      shape = { keys, index: this.#shapesByText.size };
      this.#shapesByText.set(text, shape);
      this.out.tag(format.NEW_SHAPE);
      this.out.string(text);
    }
    this.#shapesByLastKey.set(lastKey, shape);
  }
}
