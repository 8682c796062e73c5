import type { Lock } from '@ragtier/core';
import { randomId, type Sql } from '@ragtier/core/backend';
import type { SqliteFile } from './file.js';

const POLL_INTERVAL = 10;
const SWEEP_INTERVAL = 10_000;

/** A lease that starts in the future was taken before the system's clock was set back, and counts as over. */
const ACQUIRE = `
  INSERT INTO leases SELECT value, ?, ?, ? FROM json_each(?) WHERE true
  ON CONFLICT DO UPDATE SET owner = excluded.owner, since = excluded.since, until = excluded.until
    WHERE owner = excluded.owner OR excluded.since NOT BETWEEN since AND until
  RETURNING key`;
const RELEASE = 'DELETE FROM leases WHERE owner = ? AND key IN (SELECT value FROM json_each(?))';
const FREE = `
  SELECT value FROM json_each(?)
  WHERE NOT EXISTS (SELECT 1 FROM leases WHERE leases.key = value AND ? BETWEEN since AND until)`;

export function sqliteLock(file: SqliteFile): Lock {
  const owner = randomId();
  const refused = new Set<string>();
  let released: ((key: string) => void) | undefined;
  let timer: NodeJS.Timeout | undefined;
  let sweptAt: number | undefined;

  function take(sql: Sql, keys: readonly string[], lease: number): Set<string> {
    // Read under the write lock. Otherwise: we read the time, another takes the key, and its lease
    // seems to start in our future.
    const now = Date.now();
    if (sweptAt === undefined || Math.abs(now - sweptAt) > SWEEP_INTERVAL) {
      sql.run('DELETE FROM leases WHERE ? NOT BETWEEN since AND until', now);
      sweptAt = now;
    }
    return new Set(sql.run<[string]>(ACQUIRE, owner, now, now + lease, JSON.stringify(keys)).flat());
  }

  function freeKeys(): string[] {
    try {
      return (
        file.current?.sql.run<[string]>(FREE, JSON.stringify([...refused]), Date.now()).flat() ?? [...refused]
      );
    } catch {
      // The waiters ask again, and that call meets the trouble and reports it.
      return [...refused];
    }
  }

  /** Runs only while this owner is waiting for a key. */
  function poll(): void {
    const free = freeKeys();
    for (const key of free) refused.delete(key);
    timer = refused.size > 0 ? setTimeout(poll, POLL_INTERVAL).unref() : undefined;
    for (const key of free) released?.(key);
  }

  file.onClose(() => {
    clearTimeout(timer);
    if (sweptAt !== undefined) file.current?.sql.run('DELETE FROM leases WHERE owner = ?', owner);
  });

  return {
    name: 'sqlite',
    async acquire(keys, lease) {
      const won = await file.write(({ sql }) => sql.write(() => take(sql, keys, lease)));
      for (const key of keys) {
        if (won.has(key)) refused.delete(key);
        else if (released) refused.add(key);
      }
      if (refused.size > 0) timer ??= setTimeout(poll, POLL_INTERVAL).unref();
      return keys.map((key) => won.has(key));
    },
    async release(keys) {
      await file.write(({ sql }) => sql.run(RELEASE, owner, JSON.stringify(keys)));
    },
    watch(listener) {
      released = listener;
    },
    close: () => file.close(),
  };
}
