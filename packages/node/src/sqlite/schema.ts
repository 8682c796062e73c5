import { createSqlSchema, readNote, SCHEMA_VERSION, type Sql, writeNote } from '@ragtier/core/backend';
import { type Connect, codeOf, isDamage } from './binding.js';
import { statOf } from './disk.js';

/** Where a cache keeps its change log. */
export type Home = 'sqlite' | 'redis';

export interface Owner {
  readonly name: string;
  readonly home: Home;
}

/** "ragt", in `PRAGMA application_id`. */
const APPLICATION_ID = 0x72616774;

/** Each entry takes whole pages: larger ones waste room, and smaller ones cost more system calls. */
const PAGE_SIZE = 2048;

export function createSchema(sql: Sql, owner: Owner): void {
  // A new file need not be synced: if it is lost, its successor has a new epoch.
  sql.exec(`PRAGMA page_size = ${PAGE_SIZE}; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF`);
  // This writes the first page, so it comes after the page size and before any table.
  sql.exec('PRAGMA auto_vacuum = INCREMENTAL');
  sql.write(() => {
    createSqlSchema(sql);
    sql.exec(`
      CREATE TABLE changes (id INTEGER PRIMARY KEY, checksum INTEGER, record TEXT);
      CREATE TABLE leases (key TEXT PRIMARY KEY, owner INTEGER, since INTEGER, until INTEGER) WITHOUT ROWID;
      PRAGMA application_id = ${APPLICATION_ID};
    `);
    writeNote(sql, 'owner', owner);
  });
  sql.exec('PRAGMA journal_mode = WAL');
}

export type Contents =
  | { readonly kind: 'nothing' | 'foreign' | 'newer' }
  /** Nothing in the file tells whose it is. */
  | { readonly kind: 'unknown' }
  /** Ours, but damaged or of an older format. */
  | { readonly kind: 'spoiled' }
  | { readonly kind: 'cache'; readonly owner: Owner };

/** Looks through a read-only connection, which neither checkpoints nor rolls back somebody else's file. */
export function inspect(connect: Connect, path: string): Contents {
  const stat = statOf(path);
  if (stat && !stat.isFile()) return { kind: 'foreign' };
  if (!stat?.size) return { kind: 'nothing' };
  const { sql, close } = connect(path, { readonly: true });
  let isOurs = false;
  try {
    isOurs = sql.number('PRAGMA application_id') === APPLICATION_ID;
    if (!isOurs)
      return { kind: sql.number('SELECT count(*) FROM sqlite_schema') > 0 ? 'foreign' : 'unknown' };
    const version = sql.number('PRAGMA user_version');
    if (version > SCHEMA_VERSION) return { kind: 'newer' };
    const owner = version === SCHEMA_VERSION && readNote<Owner>(sql, 'owner');
    return owner ? { kind: 'cache', owner } : { kind: 'spoiled' };
  } catch (error) {
    if (isDamage(error)) return { kind: isOurs ? 'spoiled' : 'unknown' };
    // We never leave a rollback journal.
    if (codeOf(error) === 'SQLITE_READONLY_ROLLBACK') return { kind: 'foreign' };
    throw error;
  } finally {
    close();
  }
}
