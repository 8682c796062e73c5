import type { LogPage, Stamp } from '@ragtier/core';

/** One tier's copy of an entry. */
export interface Copy {
  readonly bytes: Uint8Array;
  readonly keptUntil: number;
}

/** A deployment's Redis or file, seen without changing it. */
export interface Store {
  readonly tier: 'redis' | 'sqlite';
  /** An address or a path, with no password. */
  readonly location: string;
  usage(): Promise<{ readonly entries?: number; readonly bytes?: number }>;
  find(id: string): Promise<Copy | undefined>;
  /** Gives nothing if the next instance to read the log will start it afresh. */
  readLog(known: Stamp): Promise<LogPage | undefined>;
  close(): Promise<void>;
}
