import type { ChangeLog, Lock, Tier } from '@ragtier/core';
import type { BackendContext } from '@ragtier/core/backend';
import { sqliteChangeLog } from './change-log.js';
import { SqliteFile } from './file.js';
import { sqliteLock } from './lock.js';
import type { Home } from './schema.js';
import { DEFAULT_MAX_BYTES, type SqliteSettings, sqlitePath } from './settings.js';
import { sqliteTier } from './tier.js';

export { type SqliteSettings, sqliteOption, sqlitePath } from './settings.js';

/** They share one connection: closing any of them closes all. */
export interface SqliteBackends {
  readonly tier: Tier;
  readonly changeLog?: ChangeLog;
  readonly lock?: Lock;
}

/** Does no I/O: the file opens on first use. The log and the lock are given only if `home` is `'sqlite'`. */
export function openSqlite(settings: SqliteSettings, context: BackendContext, home: Home): SqliteBackends {
  const { name } = context;
  const { maxBytes = DEFAULT_MAX_BYTES, maxAge } = settings;
  const file = new SqliteFile({
    name,
    home,
    path: sqlitePath(name, settings),
    walLimit: Math.floor(Math.min(Math.max(maxBytes / 16, 2 ** 19), 2 ** 23)),
    report: (error) => context.report('sqlite', error),
  });
  const tier = sqliteTier(file, { maxBytes, maxAge }, context);
  return home === 'sqlite' ? { tier, changeLog: sqliteChangeLog(file), lock: sqliteLock(file) } : { tier };
}
