import { Buffer } from 'node:buffer';
import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Platform } from '@ragtier/core/backend';

export const asBuffer = (bytes: Uint8Array): Buffer =>
  bytes instanceof Buffer ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export const nodePlatform: Platform = {
  sha256: (text) => hash('sha256', text, 'base64url'),
  // Given an empty array with no memory behind it, zlib answers 0 instead of the seed.
  crc32: (bytes, seed) => (bytes.length > 0 ? crc32(bytes, seed) : seed),
  endOfTick: (run) => process.nextTick(run),
  nextTurn: (run) => void setImmediate(run),
  allocate: (length) => Buffer.allocUnsafeSlow(length),
  readLatin1: (bytes, start, end) => asBuffer(bytes).toString('latin1', start, end),
  writeLatin1: (text, bytes, start) => void asBuffer(bytes).write(text, start, 'latin1'),
  readUtf16: (bytes, start, end) => asBuffer(bytes).toString('utf16le', start, end),
  writeUtf16: (text, bytes, start) => void asBuffer(bytes).write(text, start, 'utf16le'),
};
