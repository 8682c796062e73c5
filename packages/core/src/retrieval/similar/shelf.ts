import type { Platform } from '../../support/platform.js';

export interface Shelved<Data> {
  readonly data: Data;
  readonly checksum: number;
  users: number;
}

/** What an item costs the heap besides its data. */
const OVERHEAD = 300;

/** Keeps one copy of equal arrays, for as long as anyone uses it. Neighbouring questions share most candidates. */
export class Shelf<Data extends Uint8Array | Float32Array> {
  bytes = 0;
  readonly #items = new Map<number, Shelved<Data>>();

  constructor(private readonly platform: Platform) {}

  keep(data: Data): Shelved<Data> {
    const checksum = this.platform.crc32(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), 0);
    let item = this.#items.get(checksum);
    if (!item || !areEqual(item.data, data)) {
      item = { data, checksum, users: 0 };
      this.#items.set(checksum, item);
      this.bytes += data.byteLength + OVERHEAD;
    }
    item.users++;
    return item;
  }

  release(item: Shelved<Data>): void {
    if (--item.users > 0) return;
    if (this.#items.get(item.checksum) === item) this.#items.delete(item.checksum);
    this.bytes -= item.data.byteLength + OVERHEAD;
  }
}

function areEqual(a: ArrayLike<number>, b: ArrayLike<number>): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return a.length === b.length;
}
