import { createRequire } from 'node:module';
import { UnavailableError } from '@ragtier/core';
import { messageOf, Sql, type SqlValue } from '@ragtier/core/backend';
import type BetterSqlite from 'better-sqlite3';

export interface Database {
  readonly sql: Sql;
  close(): void;
}

/** Opens a file that exists. A locked database fails at once, since SQLite would wait on the event loop. */
export type Connect = (path: string, options?: { readonly readonly: boolean }) => Database;

function wrap(database: BetterSqlite.Database): Database {
  const sql = new Sql({
    exec: (text) => void database.exec(text),
    prepare(text) {
      const statement = database.prepare<SqlValue[], SqlValue[]>(text);
      if (statement.reader) return statement.raw().all.bind(statement);
      return (...params) => {
        statement.run(...params);
        return [];
      };
    },
  });
  return { sql, close: () => void database.close() };
}

function installedMajor(): number {
  try {
    return Number.parseInt(createRequire(import.meta.url)('better-sqlite3/package.json').version, 10);
  } catch {
    // It is bundled, or missing, which the import will tell.
    return 0;
  }
}

export async function loadBinding(): Promise<Connect> {
  // pnpm picks it whatever its `engines` say, and its native part would crash the process.
  if (Number.parseInt(process.versions.node, 10) < 22 && installedMajor() >= 13) {
    // No UnavailableError: the file is sound, and running alone would miss the changes that others log in it.
    throw new Error(
      `the installed better-sqlite3 needs Node 22 or later, and this is ${process.versions.node}. ` +
        'Upgrade Node, or override better-sqlite3 to ^12.8.0 in your package manager.',
    );
  }
  try {
    const { default: Sqlite } = await import('better-sqlite3');
    // The native part loads with the first database.
    new Sqlite(':memory:').close();
    return (path, options) => wrap(new Sqlite(path, { ...options, fileMustExist: true, timeout: 0 }));
  } catch (cause) {
    const fix = 'Run `npm rebuild better-sqlite3`, or pass sqlite: false.';
    throw new UnavailableError(`better-sqlite3 did not load. ${fix} ${messageOf(cause)}`, { cause });
  }
}

export const codeOf = (error: unknown): string => String((error as { code?: unknown } | undefined)?.code);

export const isBusy = (error: unknown): boolean => /^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(error));

/** Our SQL is fixed, so a missing table or a broken constraint is damage too. */
export const isDamage = (error: unknown): boolean =>
  /^SQLITE_(CORRUPT|NOTADB|ERROR|CONSTRAINT|MISMATCH|TOOBIG|IOERR_SHORT_READ)/.test(codeOf(error));
