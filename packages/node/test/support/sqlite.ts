import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Clock } from '@ragtier/core';
import { systemClock } from '@ragtier/core/backend';
import Sqlite from 'better-sqlite3';
import { onTestFinished } from 'vitest';
import { openSqlite, type SqliteBackends } from '../../src/sqlite/index.js';

export const NOWHERE = { epoch: 0, position: 0 };

/** A path in a folder that lasts as long as the test. */
export function temporaryPath(): string {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-sqlite-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'cache.sqlite');
}

interface Options {
  name?: string;
  clock?: Clock;
  maxBytes?: number;
  home?: 'sqlite' | 'redis';
}

/** The back ends on a file, closed when the test ends. */
export function openFile(path: string | undefined, options: Options = {}) {
  const { name = 'kb', clock = systemClock, maxBytes, home = 'sqlite' } = options;
  const reports: string[] = [];
  const report = (_: string, error: unknown) => void reports.push(String(error));
  const backends = openSqlite({ path, maxBytes }, { name, clock, maxChangeLag: 30_000, report }, home);
  onTestFinished(() => backends.tier.close());
  return { ...(backends as Required<SqliteBackends>), reports };
}

/** The raw bytes of every file beside the database. Reading them drops this process's locks on them. */
export const rawText = (path: string): string =>
  readdirSync(dirname(path))
    .map((file) => readFileSync(join(dirname(path), file), 'latin1'))
    .join();

/** A plain connection, as another program would have. */
export function connectTo(path: string): Sqlite.Database {
  const database = new Sqlite(path);
  onTestFinished(() => void database.close());
  return database;
}
