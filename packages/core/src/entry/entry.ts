import type { Platform } from '../support/platform.js';
import { AT, HAS_REGIONS, isSound, type Notes, PROMOTED, SIMILAR, seal, viewOf } from './format.js';
import { keySubject } from './keys.js';
import type { Stamp } from './stamp.js';
import { decodeValue } from './value/index.js';
import type { Region } from './vectors.js';

/** A verdict is the time from which changes have made an entry stale. These two are its extremes. */
export const UNTOUCHED = Number.POSITIVE_INFINITY;
export const DROPPED = Number.NEGATIVE_INFINITY;

/** A stored result: its bytes, the header fields that every read needs, and what this instance knows of it. */
export class Entry implements Stamp {
  readonly epoch: number;
  readonly position: number;
  readonly loadedAt: number;
  readonly expiresAt: number;
  readonly keepUntil: number;
  readonly loadTime: number;
  /** Made from a similar question's result, and so approximate. */
  readonly similar: boolean;

  // Kept by `Changes`.
  /** When this instance began to load it; never, if it came from a tier. */
  startedAt = Number.NEGATIVE_INFINITY;
  /** This instance's count of changes at that moment. */
  version = 0;
  verdict = UNTOUCHED;
  judgedAtVersion = -1;
  /** No change up to this position affects it. */
  clearThrough: number;

  // Kept by `Stack`.
  /** A bit for each lower tier that has been given it for life. */
  keptIn = 0;
  /** Until when the tier just below memory is thought to hold it. */
  belowUntil = 0;
  /** Whether a hit in memory has been passed on to the tiers below. */
  heated = false;

  // Kept by `Memory`.
  /** Set only while in memory, and never handed out unless frozen. */
  decoded: { readonly value: unknown; readonly frozen: boolean } | undefined;
  /** 0 while it is not in memory. */
  inMemoryUntil = 0;
  reads = 0;
  /** 0 until it is first decoded for keeping. */
  decodedSize = 0;

  /** The entry in bytes read from a tier, or `undefined` if they are damaged, foreign or of another version. */
  static parse(id: string, bytes: Uint8Array, platform: Platform): Entry | undefined {
    const view = viewOf(bytes);
    return isSound(id, bytes, view, platform) ? new Entry(id, bytes, platform, view) : undefined;
  }

  constructor(
    readonly id: string,
    public bytes: Uint8Array,
    private readonly platform: Platform,
    view = viewOf(bytes),
  ) {
    this.epoch = view.getFloat64(AT.epoch, true);
    this.position = this.clearThrough = view.getFloat64(AT.position, true);
    this.loadedAt = view.getFloat64(AT.loadedAt, true);
    this.expiresAt = view.getFloat64(AT.expiresAt, true);
    this.keepUntil = view.getFloat64(AT.keepUntil, true);
    this.loadTime = view.getFloat32(AT.loadTime, true);
    this.similar = this.#has(SIMILAR);
  }

  get keySubject(): number {
    return keySubject(this.id);
  }

  /** The subjects whose change drops it, which are also its tags in the reverse index. */
  get drops(): number[] {
    const view = viewOf(this.bytes);
    return readSubjects(view, 0, view.getUint16(AT.dropCount, true));
  }

  get outdates(): number[] {
    const view = viewOf(this.bytes);
    return readSubjects(view, view.getUint16(AT.dropCount, true), view.getUint8(AT.outdateCount));
  }

  get documents(): readonly string[] | undefined {
    return this.#notes()[0];
  }

  get regions(): readonly Region[] {
    return this.#has(HAS_REGIONS) ? this.#notes()[1] : [];
  }

  get promoted(): boolean {
    return this.#has(PROMOTED);
  }

  decode(): unknown {
    return decodeValue(this.bytes, viewOf(this.bytes).getUint32(AT.value, true), this.platform);
  }

  /** The bytes for a tier that has probation. */
  marked(promoted: boolean): Uint8Array {
    if (promoted === this.promoted) return this.bytes;
    const copy = new Uint8Array(this.bytes);
    copy[AT.flags] = (copy[AT.flags] as number) ^ PROMOTED;
    return seal(this.id, copy, this.platform);
  }

  /** Bytes from a socket or a worker are a view, which would keep its whole batch alive. */
  ownBytes(): void {
    if (this.bytes.length !== this.bytes.buffer.byteLength) this.bytes = new Uint8Array(this.bytes);
  }

  #has(flag: number): boolean {
    return ((this.bytes[AT.flags] as number) & flag) !== 0;
  }

  #notes(): Notes {
    const view = viewOf(this.bytes);
    const start = AT.subjects + 8 * (view.getUint16(AT.dropCount, true) + view.getUint8(AT.outdateCount));
    return decodeValue(this.bytes.subarray(0, view.getUint32(AT.value, true)), start, this.platform) as Notes;
  }
}

function readSubjects(view: DataView, first: number, count: number): number[] {
  const subjects: number[] = [];
  for (let i = first; i < first + count; i++) subjects.push(view.getFloat64(AT.subjects + 8 * i, true));
  return subjects;
}
