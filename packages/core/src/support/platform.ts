import { sha256 } from '@noble/hashes/sha2.js';
import crc from 'crc-32';

/** Primitives that a runtime may have faster forms of. Every form gives the same results. */
export interface Platform {
  /** SHA-256 of the text's UTF-8, as 43 characters of base64url. */
  sha256(text: string): string;
  /** Unsigned CRC-32, continued from `seed`. */
  crc32(bytes: Uint8Array, seed: number): number;
  /** Runs after the calls being made right now, and before any I/O or timer. */
  endOfTick(run: () => void): void;
  /** Runs after I/O and rendering have had a turn. */
  nextTurn(run: () => void): void;
}

export function toBase64(bytes: Uint8Array): string {
  let binary = '';
  for (const byte of bytes) binary += String.fromCharCode(byte);
  return btoa(binary);
}

export const fromBase64 = (text: string): Uint8Array => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

const utf8 = new TextEncoder();

export const portablePlatform: Platform = {
  sha256: (text) =>
    toBase64(sha256(utf8.encode(text)))
      .slice(0, 43)
      .replaceAll('+', '-')
      .replaceAll('/', '_'),
  crc32: (bytes, seed) => crc.buf(bytes, seed) >>> 0,
  endOfTick: (run) => queueMicrotask(run),
  nextTurn: (run) => void setTimeout(run),
};
