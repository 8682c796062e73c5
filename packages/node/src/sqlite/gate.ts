import { truncateSync } from 'node:fs';
import { type Connect, type Database, isBusy, isDamage } from './binding.js';
import { createIfMissing } from './disk.js';

/** The files that the last opener used. A ruined database has nothing else to show that it is ours. */
export interface KnownFiles {
  readonly main: string;
  readonly wal: string;
  /** Of the WAL and its index. */
  readonly inodes: string;
}

/** Opens a side file and runs `statements`, which take its lock. A damaged one is emptied. */
function lockSideFile(connect: Connect, path: string, statements: string, mend = true): Database {
  createIfMissing(path);
  const database = connect(path);
  try {
    database.sql.exec(`PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; ${statements}`);
    return database;
  } catch (error) {
    database.close();
    if (!mend || !isDamage(error)) throw error;
    truncateSync(path);
    return lockSideFile(connect, path, statements, false);
  }
}

/**
 * Lets one process at a time open, create or replace a database, and knows whether anyone has it open.
 * Both rest on SQLite's locks on a side file, which the system lifts when a process dies, however it dies.
 */
export class Gate {
  readonly #connect: Connect;
  readonly #path: string;
  readonly #lock: Database;

  /** Fails as busy while another holds the gate. */
  constructor(connect: Connect, path: string) {
    this.#connect = connect;
    this.#path = path;
    this.#lock = lockSideFile(
      connect,
      `${path}-lock`,
      `BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE;
       CREATE TABLE IF NOT EXISTS files (main TEXT, wal TEXT, inodes TEXT); SELECT main, wal, inodes FROM files; COMMIT`,
    );
  }

  known(): KnownFiles | undefined {
    const [row] = this.#lock.sql.run<[string, string, string]>('SELECT main, wal, inodes FROM files');
    return row && { main: row[0], wal: row[1], inodes: row[2] };
  }

  remember({ main, wal, inodes }: KnownFiles): void {
    this.#lock.sql.run(
      'REPLACE INTO files (rowid, main, wal, inodes) VALUES (1, ?, ?, ?)',
      main,
      wal,
      inodes,
    );
  }

  isAnyoneLive(): boolean {
    try {
      lockSideFile(this.#connect, `${this.#path}-live`, 'BEGIN EXCLUSIVE').close();
      return false;
    } catch (error) {
      if (isBusy(error)) return true;
      throw error;
    }
  }

  /** Counts the caller as live until it closes what this gives. */
  goLive(): Database {
    return lockSideFile(this.#connect, `${this.#path}-live`, 'BEGIN; SELECT 1 FROM sqlite_schema');
  }

  close(): void {
    this.#lock.close();
  }
}
