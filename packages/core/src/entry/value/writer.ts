import { limits } from '../../support/limits.js';
import type { Platform } from '../../support/platform.js';
import { Obstacle } from '../inspect.js';
import { MIXED, NARROW, POOL_LENGTHS_BYTES, WIDE } from './format.js';

/** V8 answers this without a scan for a string that it holds at a byte for each character. */
const WIDE_CHARACTER = /[\u0100-\uffff]/g;
/** With more wide characters than one in this many, a string is quicker to read from the wide pool. */
const MIXED_SPACING = 32;
const LONGEST_COUNT = 5;
const SCRATCH_BYTES = 2 ** 15;

/** Each is lent to one writer at a time: an entry has two, and a getter may start another encoding. */
const spareScratch: DataView[] = [];

/** Where the text's wide characters are, or `undefined` if there are many. */
function findWideCharacters(text: string): number[] | undefined {
  const positions: number[] = [];
  const most = 2 + text.length / MIXED_SPACING;
  WIDE_CHARACTER.lastIndex = 0;
  while (WIDE_CHARACTER.test(text)) {
    const end = WIDE_CHARACTER.lastIndex;
    // The second bound spares Chinese text a long search.
    if (positions.push(end - 1) > Math.min(most, 6 + end / 8)) return undefined;
  }
  return positions;
}

/** Gathers a value's structure and text pools, and keeps them within the size limit. */
export class Writer {
  readonly #scratch = spareScratch.pop() ?? new DataView(new ArrayBuffer(SCRATCH_BYTES));
  #view = this.#scratch;
  #capacity = SCRATCH_BYTES;
  #at = POOL_LENGTHS_BYTES;
  #narrow = '';
  #wide = '';
  /** Bytes that count towards the limit and are not in the structure. */
  #elsewhere = 0;

  get size(): number {
    return this.#at + this.#elsewhere;
  }

  /** Throws unless this many more bytes would be within the limit. */
  expect(bytes: number): void {
    if (this.size + bytes > limits.valueBytes) {
      throw new Obstacle(`takes it past the limit of ${limits.valueBytes} bytes`);
    }
  }

  /** Counts bytes towards the limit. */
  charge(bytes: number): void {
    this.expect(bytes);
    this.#elsewhere += bytes;
  }

  tag(tag: number): void {
    this.#makeRoom(1);
    this.#view.setUint8(this.#at++, tag);
  }

  count(count: number): void {
    this.#makeRoom(LONGEST_COUNT);
    let rest = count;
    for (; rest > 0x7f; rest >>>= 7) this.#view.setUint8(this.#at++, rest | 0x80);
    this.#view.setUint8(this.#at++, rest);
  }

  counted(tag: number, count: number): void {
    this.tag(tag);
    this.count(count);
  }

  float(value: number): void {
    this.#makeRoom(8);
    // A NaN has many bit patterns, and engines differ in which they write.
    if (Number.isNaN(value)) this.#view.setBigUint64(this.#at, 0x7ff8n << 48n, true);
    else this.#view.setFloat64(this.#at, value, true);
    this.#at += 8;
  }

  bytes(bytes: Uint8Array): void {
    this.expect(bytes.length);
    this.count(bytes.length);
    this.#makeRoom(bytes.length);
    new Uint8Array(this.#view.buffer).set(bytes, this.#at);
    this.#at += bytes.length;
  }

  string(text: string): void {
    this.expect(text.length);
    const positions = findWideCharacters(text);
    if (positions === undefined) {
      this.counted(WIDE, text.length);
      this.charge(2 * text.length);
      this.#wide += text;
    } else if (positions.length === 0) {
      this.tag(NARROW);
      this.#narrowRun(text);
    } else {
      this.counted(MIXED, positions.length);
      let start = 0;
      for (const position of positions) {
        this.#narrowRun(text.slice(start, position));
        this.count(text.charCodeAt(position));
        start = position + 1;
      }
      this.#narrowRun(text.slice(start));
    }
  }

  /** Writes `size` bytes from `start` on. The writer is then spent. */
  finish(platform: Platform, bytes: Uint8Array, start: number): void {
    this.#view.setUint32(0, this.#narrow.length, true);
    this.#view.setUint32(4, this.#wide.length, true);
    bytes.set(new Uint8Array(this.#view.buffer, 0, this.#at), start);
    const narrowStart = start + this.#at;
    if (this.#narrow) platform.writeLatin1(this.#narrow, bytes, narrowStart);
    if (this.#wide) platform.writeUtf16(this.#wide, bytes, narrowStart + this.#narrow.length);
    if (spareScratch.length < 2) spareScratch.push(this.#scratch);
  }

  #narrowRun(text: string): void {
    this.count(text.length);
    this.#elsewhere += text.length;
    this.#narrow += text;
  }

  #makeRoom(bytes: number): void {
    if (this.#at + bytes > this.#capacity) this.#grow(bytes);
  }

  #grow(bytes: number): void {
    this.expect(0);
    this.#capacity = Math.min(2 * this.#capacity, limits.valueBytes) + bytes;
    const larger = new Uint8Array(this.#capacity);
    larger.set(new Uint8Array(this.#view.buffer, 0, this.#at));
    this.#view = new DataView(larger.buffer);
  }
}
