import type { ChangeLog, LogPage, Stamp } from '@ragtier/core';
import type { Sql } from '@ragtier/core/backend';
import { isBusy } from './binding.js';
import type { Connection } from './connection.js';
import type { SqliteFile } from './file.js';
import { appendRecords, logState, readPage, restartLog } from './log-table.js';

/** In real time, as other processes do not follow our clock. Watching the WAL would fire on each entry. */
const POLL_INTERVAL = 40;

/** A text that changes when the log does, or when the file is in trouble. Gives nothing if it cannot tell. */
function glance(connection: Connection): string | undefined {
  try {
    const state = connection.isInPlace() && logState(connection.sql);
    return state ? `${state.epoch} ${state.head}` : 'missing';
  } catch (error) {
    return isBusy(error) ? undefined : 'failing';
  }
}

function restart(sql: Sql, known: Stamp): LogPage {
  // Another process may have restarted the log since we looked.
  const page = readPage(sql, known);
  return page ?? { head: { epoch: restartLog(sql).epoch, position: 0 }, after: 0, records: [] };
}

export function sqliteChangeLog(file: SqliteFile): ChangeLog {
  return {
    name: 'sqlite',
    async append(records, known) {
      for (;;) {
        const { head, connection } = await file.write((connection) => {
          const { sql } = connection;
          return { head: sql.write(() => appendRecords(sql, records, known)), connection };
        });
        await connection.sync();
        // The file may have been deleted during the sync; the next write then moves to its successor.
        if (connection.isInPlace()) return head;
      }
    },
    async read(known) {
      const found = await file.read((connection) => {
        file.confirm(connection);
        return connection.sql.read(() => readPage(connection.sql, known));
      });
      return found ?? file.write(({ sql }) => sql.write(() => restart(sql, known)));
    },
    watch(wake) {
      // Only the poll moves this. Otherwise: 1. another process appends; 2. the eraser reads the log;
      // 3. the poll finds nothing new, and the follower learns of the change only at its next heartbeat.
      let seen: string | undefined;
      const timer = setInterval(() => {
        const latest = file.current && glance(file.current);
        if (latest === undefined || latest === seen) return;
        seen = latest;
        wake();
      }, POLL_INTERVAL).unref();
      file.onClose(() => clearInterval(timer));
    },
    close: () => file.close(),
  };
}
