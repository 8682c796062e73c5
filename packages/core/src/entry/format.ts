import { UnstorableError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import type { Platform } from '../support/platform.js';
import { fingerprint } from './fingerprint.js';
import { EPOCH_OFFSET, POSITION_OFFSET, type Stamp } from './stamp.js';
import { prepareValue } from './value/index.js';
import type { Region } from './vectors.js';

/*
 * The entry format, version 1. Every tier stores these bytes. Numbers are little-endian.
 *
 *    0  "rte", then the version      40  f64 keepUntil
 *    4  u32 CRC-32 of all below      48  f32 loadTime
 *    8  f64 epoch                    52  u32 where the value starts
 *   16  f64 position                 56  u16 count of drop subjects
 *   24  f64 loadedAt                 58  u8  count of outdate subjects
 *   32  f64 expiresAt                59  u8  flags
 *
 * Then each subject as an f64, the notes, and the value; the last two in the value format.
 */
const SIGNATURE = 0x01_65_74_72;
export const AT = {
  checksum: 4,
  epoch: EPOCH_OFFSET,
  position: POSITION_OFFSET,
  loadedAt: 24,
  expiresAt: 32,
  keepUntil: 40,
  loadTime: 48,
  value: 52,
  dropCount: 56,
  outdateCount: 58,
  flags: 59,
  subjects: 60,
} as const;

/** This copy is past probation, so a hit need not write it again. */
export const PROMOTED = 1;
export const HAS_REGIONS = 2;
export const SIMILAR = 4;

export type Notes = readonly [documents: readonly string[] | undefined, regions: readonly Region[]];

export interface EntryHeader {
  readonly loadedAt: number;
  readonly expiresAt: number;
  /** The end of the last stale window. */
  readonly keepUntil: number;
  /** How long the origin took, in ms. */
  readonly loadTime: number;
  readonly drops: readonly number[];
  readonly outdates: readonly number[];
  readonly documents: readonly string[] | undefined;
  readonly regions: readonly Region[];
  /** Made from a similar question's result. */
  readonly similar?: boolean;
}

export const viewOf = (bytes: Uint8Array): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Seeded with the id, so that a sound entry under another's key fails too. */
const checksum = (id: string, bytes: Uint8Array, platform: Platform): number =>
  platform.crc32(new Uint8Array(bytes.buffer, bytes.byteOffset + 8, bytes.length - 8), fingerprint(id) >>> 0);

export function seal(id: string, bytes: Uint8Array, platform: Platform): Uint8Array {
  viewOf(bytes).setUint32(AT.checksum, checksum(id, bytes, platform), true);
  return bytes;
}

export const isSound = (id: string, bytes: Uint8Array, view: DataView, platform: Platform): boolean =>
  bytes.length > AT.subjects &&
  view.getUint32(0, true) === SIGNATURE &&
  view.getUint32(AT.checksum, true) === checksum(id, bytes, platform);

/** Gives the entry's bytes with all but the stamp and the checksum in place. */
export function encodeEntry(header: EntryHeader, value: unknown, platform: Platform): Uint8Array {
  const { drops, outdates, documents, regions } = header;
  if (documents && documents.length > limits.documentsPerEntry) {
    throw new UnstorableError(
      `The value cites ${documents.length} documents; the limit is ${limits.documentsPerEntry}.`,
    );
  }
  const subjects = [...drops, ...outdates];
  const notes: Notes = [documents, regions];
  const [encodedNotes, encodedValue] = [prepareValue(notes), prepareValue(value)];
  const notesStart = AT.subjects + 8 * subjects.length;
  const valueStart = notesStart + encodedNotes.size;
  const bytes = platform.allocate(valueStart + encodedValue.size);
  encodedNotes.finish(platform, bytes, notesStart);
  encodedValue.finish(platform, bytes, valueStart);

  const view = viewOf(bytes);
  view.setUint32(0, SIGNATURE, true);
  view.setFloat64(AT.loadedAt, header.loadedAt, true);
  view.setFloat64(AT.expiresAt, header.expiresAt, true);
  view.setFloat64(AT.keepUntil, header.keepUntil, true);
  view.setFloat32(AT.loadTime, header.loadTime, true);
  view.setUint32(AT.value, valueStart, true);
  view.setUint16(AT.dropCount, drops.length, true);
  view.setUint8(AT.outdateCount, outdates.length);
  view.setUint8(AT.flags, (regions.length > 0 ? HAS_REGIONS : 0) | (header.similar ? SIMILAR : 0));
  for (let i = 0; i < subjects.length; i++) view.setFloat64(AT.subjects + 8 * i, subjects[i] as number, true);
  return bytes;
}

export function stampEntry(id: string, bytes: Uint8Array, stamp: Stamp, platform: Platform): Uint8Array {
  const view = viewOf(bytes);
  view.setFloat64(AT.epoch, stamp.epoch, true);
  view.setFloat64(AT.position, stamp.position, true);
  return seal(id, bytes, platform);
}
