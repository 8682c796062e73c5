import type { Erasure, TierRecord, TierUsage } from '@ragtier/core';

/** Raise it with any change to this file: a worker file that was copied by hand can be from another release. */
export const PROTOCOL = 1;

/** Byte arrays end to end, so that a batch crosses between threads as one transferred buffer. */
export interface Packed {
  readonly buffer: ArrayBuffer;
  /** -1 stands for `undefined`. */
  readonly lengths: readonly number[];
}

/** The worker has no clock of its own, so calls carry the time. */
export interface WorkerApi {
  open(protocol: number, maxBytes: number): Promise<void>;
  get(keys: readonly string[], now: number): Packed;
  set(records: readonly Omit<TierRecord, 'bytes'>[], bytes: Packed, now: number): void;
  erase(erasure: Erasure, cursor: string | undefined): string | undefined;
  usage(): TierUsage;
}

export function pack(parts: readonly (Uint8Array | undefined)[]): Packed {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + (part?.length ?? 0), 0));
  let offset = 0;
  for (const part of parts) {
    if (part) whole.set(part, offset);
    offset += part?.length ?? 0;
  }
  return { buffer: whole.buffer, lengths: parts.map((part) => part?.length ?? -1) };
}

export function unpack({ buffer, lengths }: Packed): (Uint8Array | undefined)[] {
  let offset = 0;
  return lengths.map((length) => {
    if (length < 0) return undefined;
    offset += length;
    return new Uint8Array(buffer, offset - length, length);
  });
}
