import { mkdirSync, readlinkSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { codeOf } from './binding.js';
import { DEFAULT_FOLDER } from './settings.js';

// Nothing here opens a database that exists: closing any descriptor of a file drops all of this process's
// POSIX locks on it, SQLite's included.

export const statOf = (path: string) => statSync(path, { bigint: true, throwIfNoEntry: false });

/** Tells files apart as long as one of them is open somewhere. Empty for a missing file. */
export const inodeOf = (path: string): string => String(statOf(path)?.ino ?? '');

/**
 * On Linux without statx, Node gives the change time as the birth time. A new file's two times are equal anyway,
 * so ask about `/proc`, whose birth time is otherwise zero.
 */
function hasBirthTimes(): boolean {
  try {
    const { birthtimeNs, ctimeNs } = statSync('/proc', { bigint: true });
    return birthtimeNs !== ctimeNs;
  } catch {
    return true;
  }
}

/** Tells a file from a later one that was given its inode, where the system can. Empty for a missing file. */
export function identityOf(path: string): string {
  const stat = statOf(path);
  return stat ? `${stat.ino}:${hasBirthTimes() ? stat.birthtimeNs : 0}` : '';
}

/** The write-ahead log and its index. */
export const walFiles = (path: string): string[] => [`${path}-wal`, `${path}-shm`];

export function createIfMissing(path: string, content = ''): void {
  try {
    writeFileSync(path, content, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

export async function removeFiles(paths: readonly string[]): Promise<void> {
  for (const path of paths) await rm(path, { force: true });
}

/** Makes the file's folder, and gives the path with links followed, as SQLite names the WAL after that. */
export function prepareFolder(path: string): string {
  const folder = dirname(path);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (basename(folder) === DEFAULT_FOLDER) createIfMissing(join(folder, '.gitignore'), '*\n');
  if (statOf(path)) return realpathSync(path);
  try {
    return prepareFolder(resolve(realpathSync(folder), readlinkSync(path)));
  } catch (error) {
    // Not a dangling link: there is no file, or another process has just made it.
    if (!['ENOENT', 'EINVAL'].includes(codeOf(error))) throw error;
    return join(realpathSync(folder), basename(path));
  }
}
