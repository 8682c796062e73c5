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
  /** A new array that owns its whole buffer. It may hold old memory, so the caller must fill all of it. */
  allocate(length: number): Uint8Array;
  /** One character for each byte, with the byte's value as its code. */
  readLatin1(bytes: Uint8Array, start: number, end: number): string;
  /** The reverse, for text with no character above U+00FF. */
  writeLatin1(text: string, bytes: Uint8Array, start: number): void;
  /** Little-endian code units, exactly as they are: lone surrogates and a leading BOM are kept. */
  readUtf16(bytes: Uint8Array, start: number, end: number): string;
  writeUtf16(text: string, bytes: Uint8Array, start: number): void;
}

/** A call takes only so many arguments. */
const BYTES_PER_CALL = 8192;

export function toBase64(bytes: Uint8Array): string {
  let binary = '';
  for (let start = 0; start < bytes.length; start += BYTES_PER_CALL) {
    binary += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, start + BYTES_PER_CALL));
  }
  return btoa(binary);
}

export function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  portablePlatform.writeLatin1(binary, bytes, 0);
  return bytes;
}

const utf8 = new TextEncoder();
// Made on first use, since some runtimes have only the UTF-8 decoder and must still be able to import this.
const decoders: Record<string, TextDecoder> = {};

function decode(encoding: string, bytes: Uint8Array): string {
  try {
    if (decoders[encoding]) return decoders[encoding].decode(bytes);
  } catch {
    // Before Safari 18.5, a decoder fails for good once it has read 2 GB in all.
  }
  decoders[encoding] = new TextDecoder(encoding, { ignoreBOM: true });
  return decoders[encoding].decode(bytes);
}

export const portablePlatform: Platform = {
  sha256: (text) =>
    toBase64(sha256(utf8.encode(text)))
      .slice(0, 43)
      .replaceAll('+', '-')
      .replaceAll('/', '_'),
  crc32: (bytes, seed) => crc.buf(bytes, seed) >>> 0,
  endOfTick: (run) => queueMicrotask(run),
  nextTurn(run) {
    // Browsers delay nested timers by 4 ms, and those of a hidden tab by up to a minute. Messages are spared.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      // An open port would keep a Node process alive.
      port1.close();
      run();
    };
    port2.postMessage(0);
  },
  allocate: (length) => new Uint8Array(length),
  readLatin1(bytes, start, end) {
    // The web has no true Latin-1: this decoder moves most of 0x80-0x9F above U+00FF, so those are put back.
    return decode('windows-1252', bytes.subarray(start, end)).replace(
      /[\u0100-\uffff]/g,
      (_, index: number) => String.fromCharCode(bytes[start + index] as number),
    );
  },
  writeLatin1(text, bytes, start) {
    for (let index = 0; index < text.length; index++) bytes[start + index] = text.charCodeAt(index);
  },
  readUtf16(bytes, start, end) {
    // The decoder gives one U+FFFD for each lone surrogate, so those are put back.
    return decode('utf-16le', bytes.subarray(start, end)).replaceAll('\ufffd', (_, index: number) => {
      const at = start + 2 * index;
      return String.fromCharCode((bytes[at] as number) | ((bytes[at + 1] as number) << 8));
    });
  },
  writeUtf16(text, bytes, start) {
    const view = new DataView(bytes.buffer, bytes.byteOffset + start);
    for (let index = 0; index < text.length; index++) view.setUint16(2 * index, text.charCodeAt(index), true);
  },
};
