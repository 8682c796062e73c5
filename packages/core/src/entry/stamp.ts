/** A place in the change log. Positions count changes from 1, and compare only within one epoch. */
export interface Stamp {
  /** A random whole number below 2^53; 0 stands for "no log has been seen". */
  readonly epoch: number;
  readonly position: number;
}

/** Every entry starts with this many bytes, which hold its stamp. */
export const STAMP_BYTES = 24;
export const EPOCH_OFFSET = 8;
export const POSITION_OFFSET = 16;

/** For a tier that keeps no stamp beside the bytes. Anything too short gets a stamp that every erasure covers. */
export function readStamp(bytes: Uint8Array): Stamp {
  if (bytes.length < STAMP_BYTES) return { epoch: 0, position: 0 };
  const view = new DataView(bytes.buffer, bytes.byteOffset, STAMP_BYTES);
  return { epoch: view.getFloat64(EPOCH_OFFSET, true), position: view.getFloat64(POSITION_OFFSET, true) };
}

/** Whether a load stamped `stamp` may have begun before the change at `change`. */
export const precedes = (stamp: Stamp, change: Stamp): boolean =>
  stamp.epoch !== change.epoch || stamp.position < change.position;
