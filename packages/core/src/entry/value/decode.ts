import { limits } from '../../support/limits.js';
import type { Platform } from '../../support/platform.js';
import * as format from './format.js';
import { type Shape, shapeOf } from './shapes.js';

type Properties = Record<string, unknown>;

/** Reads from `start` to the end, and throws if that is not exactly one value. The result shares no memory with `bytes`. */
export function decodeValue(bytes: Uint8Array, start: number, platform: Platform): unknown {
  return new Decoder(bytes, start, platform).whole();
}

function damaged(): never {
  throw new Error('The stored value is damaged.');
}

const uint32At = (bytes: Uint8Array, at: number): number =>
  (bytes[at] as number) |
  ((bytes[at + 1] as number) << 8) |
  ((bytes[at + 2] as number) << 16) |
  ((bytes[at + 3] as number) << 24);

/** Floats pass through here, which is cheaper than making a view of each input. */
const floatBits = new DataView(new ArrayBuffer(8));

function define(object: Properties, key: string, value: unknown): void {
  Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

class Decoder {
  readonly #bytes: Uint8Array;
  #at = 0;
  readonly #end: number = 0;
  /** Every item takes a byte of the structure, so all counts together cannot honestly exceed its length. */
  #unclaimed = 0;
  readonly #narrow: string = '';
  #narrowAt = 0;
  readonly #wide: string = '';
  #wideAt = 0;
  readonly #shapes: Shape[] = [];

  constructor(bytes: Uint8Array, start: number, platform: Platform) {
    const wideStart = bytes.length - 2 * (uint32At(bytes, start + 4) >>> 0);
    const narrowStart = wideStart - (uint32At(bytes, start) >>> 0);
    this.#bytes = bytes;
    this.#at = start + format.POOL_LENGTHS_BYTES;
    this.#end = narrowStart;
    this.#unclaimed = narrowStart - this.#at;
    this.#claim(1);
    if (narrowStart < wideStart) this.#narrow = platform.readLatin1(bytes, narrowStart, wideStart);
    if (wideStart < bytes.length) this.#wide = platform.readUtf16(bytes, wideStart, bytes.length);
  }

  whole(): unknown {
    const value = this.#item(0);
    // Reading past the end of a part is harmless and the claims keep it short, so one check here is enough.
    const isExact =
      this.#at === this.#end && this.#narrowAt === this.#narrow.length && this.#wideAt === this.#wide.length;
    return isExact ? value : damaged();
  }

  #item(depth: number): unknown {
    switch (this.#bytes[this.#at++]) {
      case format.NARROW:
        return this.#narrowRun();
      case format.OLD_SHAPE:
        return this.#object(this.#shapes[this.#count()] ?? damaged(), depth + 1);
      case format.NATURAL:
        return this.#count();
      case format.FLOAT:
        return this.#float();
      case format.WIDE:
        return this.#wideRun();
      case format.MIXED:
        return this.#mixed();
      case format.ARRAY:
        return this.#array(depth + 1);
      case format.NEW_SHAPE:
        return this.#object(this.#newShape(), depth + 1);
      case format.UNDEFINED:
        return undefined;
      case format.NULL:
        return null;
      case format.FALSE:
        return false;
      case format.TRUE:
        return true;
      case format.FLOATS:
        return this.#floats();
      case format.BINARY:
        return this.#binary();
      case format.DATE:
        return new Date(this.#float());
      case format.BIGINT:
        return this.#bigint();
      case format.SET:
        return new Set(this.#array(depth + 1));
      case format.MAP:
        return this.#map(depth + 1);
      case format.DICTIONARY:
        return this.#dictionary(depth + 1);
      default:
        return damaged();
    }
  }

  #count(): number {
    let count = 0;
    for (let shift = 0; shift < 32; shift += 7) {
      const byte = this.#bytes[this.#at++] as number;
      count |= (byte & 0x7f) << shift;
      if (byte < 0x80 && count >= 0) return count;
    }
    return damaged();
  }

  /** Vouches for a count before anything is allocated or repeated for it. */
  #claim(count: number, depth = 0): number {
    this.#unclaimed -= count;
    return this.#unclaimed < 0 || depth > limits.nesting ? damaged() : count;
  }

  #float(): number {
    floatBits.setInt32(0, uint32At(this.#bytes, this.#at), true);
    floatBits.setInt32(4, uint32At(this.#bytes, this.#at + 4), true);
    this.#at += 8;
    return floatBits.getFloat64(0, true);
  }

  #narrowRun(): string {
    const start = this.#narrowAt;
    this.#narrowAt += this.#count();
    return this.#narrow.slice(start, this.#narrowAt);
  }

  #wideRun(): string {
    const start = this.#wideAt;
    this.#wideAt += this.#count();
    return this.#wide.slice(start, this.#wideAt);
  }

  #mixed(): string {
    let text = '';
    for (let left = this.#claim(this.#count()); left > 0; left--) {
      text += this.#narrowRun() + String.fromCharCode(this.#count());
    }
    return text + this.#narrowRun();
  }

  #string(): string {
    const tag = this.#bytes[this.#at++];
    if (tag === format.NARROW) return this.#narrowRun();
    if (tag === format.WIDE) return this.#wideRun();
    return tag === format.MIXED ? this.#mixed() : damaged();
  }

  #bigint(): bigint {
    const digits = this.#string();
    return digits[0] === '-' ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
  }

  #array(depth: number): unknown[] {
    const list = new Array(this.#claim(this.#count(), depth));
    for (let index = 0; index < list.length; index++) list[index] = this.#item(depth);
    return list;
  }

  /** Apart from `#array`, so that the engine keeps these numbers unboxed. */
  #floats(): number[] {
    const list = new Array(this.#claim(8 * this.#count()) / 8);
    const view = new DataView(this.#bytes.buffer, this.#bytes.byteOffset + this.#at);
    for (let index = 0; index < list.length; index++) list[index] = view.getFloat64(8 * index, true);
    this.#at += 8 * list.length;
    return list;
  }

  #binary(): unknown {
    const kind = format.BINARY_KINDS[this.#count()] ?? damaged();
    const length = this.#claim(this.#count());
    const { buffer } = new Uint8Array(this.#bytes.subarray(this.#at, this.#at + length));
    this.#at += length;
    return kind === 'ArrayBuffer' ? buffer : new globalThis[kind as 'Uint8Array'](buffer);
  }

  #map(depth: number): Map<unknown, unknown> {
    const map = new Map();
    for (let left = this.#claim(this.#count(), depth); left > 0; left--) {
      map.set(this.#item(depth), this.#item(depth));
    }
    return map;
  }

  #newShape(): Shape {
    const shape = shapeOf(this.#string());
    this.#shapes.push(shape);
    return shape;
  }

  #object({ keys, shadows }: Shape, depth: number): Properties {
    const object: Properties = {};
    const count = this.#claim(keys.length, depth);
    for (let index = 0; index < count; index++) {
      const key = keys[index] as string;
      if (shadows) define(object, key, this.#item(depth));
      else object[key] = this.#item(depth);
    }
    return object;
  }

  #dictionary(depth: number): Properties {
    // With no prototype yet, `__proto__` is a key like any other.
    const object: Properties = Object.create(null);
    for (let left = this.#claim(this.#count(), depth); left > 0; left--) {
      object[this.#string()] = this.#item(depth);
    }
    return Object.setPrototypeOf(object, Object.prototype);
  }
}
