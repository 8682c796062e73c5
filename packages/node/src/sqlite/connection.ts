import { accessSync, chmodSync, constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { ConfigurationError, UnavailableError } from '@ragtier/core';
import type { Sql } from '@ragtier/core/backend';
import { type Connect, codeOf, type Database, isDamage } from './binding.js';
import {
  createIfMissing,
  identityOf,
  inodeOf,
  prepareFolder,
  removeFiles,
  statOf,
  walFiles,
} from './disk.js';
import { Gate } from './gate.js';
import { type Contents, createSchema, inspect, type Owner } from './schema.js';

export interface Target extends Owner {
  readonly path: string;
  /** The size at which the WAL is checkpointed. */
  readonly walLimit: number;
  report(error: unknown): void;
}

/** An open database, and the files that it had when it was opened. */
export class Connection {
  readonly sql: Sql;
  readonly path: string;
  readonly inodes: readonly (readonly [path: string, inode: bigint | undefined])[];
  readonly #database: Database;
  readonly #presence: Database;

  constructor(database: Database, presence: Database, givenPath: string, path: string) {
    this.sql = database.sql;
    this.path = path;
    this.inodes = [givenPath, ...walFiles(path)].map((file) => [file, statOf(file)?.ino]);
    this.#database = database;
    this.#presence = presence;
  }

  /** SQLite goes on writing to a deleted file without a word. */
  isInPlace(): boolean {
    return this.inodes.every(([file, inode]) => inode !== undefined && statOf(file)?.ino === inode);
  }

  /** The database's identity, if it is still at its path. */
  identity(): string | undefined {
    return statOf(this.path)?.ino === this.inodes[0]?.[1] ? identityOf(this.path) : undefined;
  }

  walBytes(): number {
    return Number(statOf(`${this.path}-wal`)?.size ?? 0);
  }

  /** What `synchronous = FULL` does on commit, but off the event loop. SQLite holds no lock on the WAL. */
  async sync(): Promise<void> {
    try {
      const wal = await open(`${this.path}-wal`, 'r+');
      await wal.datasync().finally(() => wal.close());
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }

  close(): void {
    // The last to close removes the WAL. Were we still live then, a newcomer would take the WAL for lost.
    this.#presence.close();
    this.#database.close();
  }
}

const notOurs = (path: string) =>
  new UnavailableError(`${path} is not a ragtier cache and was left as it is. Choose another sqlite.path.`);

/** Throws if the target may not use the file. Otherwise tells whether it can be used as it is. */
function suits(contents: Contents, { name, home, path }: Target, isAnyoneLive: boolean): boolean {
  if (contents.kind === 'foreign') throw notOurs(path);
  if (contents.kind === 'newer') {
    throw new Error('it was written by a newer ragtier. Upgrade, or choose another sqlite.path.');
  }
  if (contents.kind !== 'cache') return false;
  const { owner } = contents;
  if (owner.name !== name) {
    throw new ConfigurationError(
      `${path} belongs to the cache named ${JSON.stringify(owner.name)}. Give each cache its own sqlite.path.`,
    );
  }
  if (owner.home !== home && isAnyoneLive) {
    throw new ConfigurationError(
      `${path} is in use by a cache ${owner.home === 'redis' ? 'with' : 'without'} Redis, so the two would ` +
        "miss each other's changes. Give both the same redis option, or give each its own sqlite.path.",
    );
  }
  return owner.home === home;
}

const walInodes = (path: string) => walFiles(path).map(inodeOf).join();

/** Removes whatever cannot be used, if it is ours. Tells whether a usable database is left. */
async function clearTheWay(connect: Connect, gate: Gate, target: Target, path: string, ruined?: string) {
  const known = gate.known();
  const identity = identityOf(path);
  const isKnown = identity === known?.main;
  // The WAL of a file that was replaced while open would be played into its replacement.
  const wasReplaced = !isKnown && !!known?.wal && identityOf(`${path}-wal`) === known.wal;
  if (wasReplaced) await removeFiles(walFiles(path));

  const contents = inspect(connect, path);
  if (contents.kind === 'unknown' && !isKnown) throw notOurs(target.path);
  const isAnyoneLive = gate.isAnyoneLive();
  const lostItsWal = isKnown && isAnyoneLive && walInodes(path) !== known.inodes;
  // A replacement may be an older copy, which lacks changes that were acknowledged.
  if (suits(contents, target, isAnyoneLive) && !wasReplaced && !lostItsWal && identity !== ruined)
    return true;

  if (contents.kind === 'unknown' || contents.kind === 'spoiled') {
    target.report(new Error(`${target.path} was damaged, and starts afresh.`));
  }
  // The database goes first: if we die here, it must not be left without its WAL, rolled back.
  await removeFiles([...(contents.kind === 'nothing' && !isKnown ? [] : [path]), ...walFiles(path)]);
  return false;
}

/** One attempt, which may fail as busy. `ruined` is the identity of a file that must not be used again. */
export async function openConnection(connect: Connect, target: Target, ruined?: string): Promise<Connection> {
  const path = prepareFolder(target.path);
  if (statOf(path)) {
    // SQLite would silently open it read-only.
    accessSync(path, constants.R_OK | constants.W_OK);
    // Leave no side files beside a stranger's file.
    if (!statOf(`${path}-lock`) && ['foreign', 'unknown'].includes(inspect(connect, path).kind)) {
      throw notOurs(target.path);
    }
  }
  const gate = new Gate(connect, path);
  const remember = () =>
    gate.remember({ main: identityOf(path), wal: identityOf(`${path}-wal`), inodes: walInodes(path) });
  let database: Database | undefined;
  try {
    const exists = await clearTheWay(connect, gate, target, path, ruined);
    if (!exists) {
      createIfMissing(path);
      // An empty file may have been there. The WAL takes the database's mode.
      chmodSync(path, 0o600);
      remember();
    }
    database = connect(path);
    if (!exists) createSchema(database.sql, { name: target.name, home: target.home });
    database.sql.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -8000;
      PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = ${target.walLimit}; SELECT 1 FROM notes LIMIT 1;
    `);
    remember();
    return new Connection(database, gate.goLive(), target.path, path);
  } catch (error) {
    database?.close();
    // Damage that the inspection did not come across.
    if (database && isDamage(error)) await removeFiles([path, ...walFiles(path)]);
    throw error;
  } finally {
    gate.close();
  }
}
