import { fingerprint } from '../../entry/fingerprint.js';
import type { Sql } from './driver.js';

/** Kept in `PRAGMA user_version`. */
export const SCHEMA_VERSION = 1;

/**
 * The reverse index is cut into segments of this many consecutive entry ids. A write then touches the few
 * pages of the newest segment and not one page for each tag; an erasure pays one seek a segment for that.
 */
export const SEGMENT = 512;

/** Creates the tables in an empty database. */
export function createSqlSchema(sql: Sql): void {
  sql.exec(`
    CREATE TABLE entries (
      id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, keep_until INTEGER, sweep_at INTEGER,
      epoch INTEGER, position INTEGER, tags TEXT, padding BLOB, bytes BLOB
    );
    CREATE INDEX expiry ON entries (sweep_at) WHERE sweep_at IS NOT NULL;
    CREATE TABLE tags (
      segment INTEGER, tag INTEGER, entry INTEGER, PRIMARY KEY (segment, tag, entry)
    ) WITHOUT ROWID;
    CREATE TABLE warm (entry INTEGER PRIMARY KEY);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT, checksum INTEGER) WITHOUT ROWID;
    CREATE TABLE totals (entries INTEGER);
    INSERT INTO totals VALUES (0);

    CREATE TRIGGER stored AFTER INSERT ON entries BEGIN
      INSERT OR IGNORE INTO tags SELECT new.id / ${SEGMENT}, value, new.id FROM json_each(new.tags);
      UPDATE totals SET entries = entries + 1;
    END;
    CREATE TRIGGER dropped AFTER DELETE ON entries BEGIN
      DELETE FROM tags
        WHERE segment = old.id / ${SEGMENT} AND tag IN (SELECT value FROM json_each(old.tags)) AND entry = old.id;
      DELETE FROM warm WHERE entry = old.id;
      UPDATE totals SET entries = entries - 1;
    END;
    PRAGMA user_version = ${SCHEMA_VERSION};
  `);
}

/** SQLite does not notice a changed byte in a value, and a damaged tree can answer with another row. */
const checksumOf = (name: string, value: string) => fingerprint(name + value);

/** A damaged note counts as missing. */
export function readNote<T>(sql: Sql, name: string): T | undefined {
  const [[value, checksum] = []] = sql.run('SELECT value, checksum FROM notes WHERE name = ?', name);
  return typeof value === 'string' && checksumOf(name, value) === checksum ? JSON.parse(value) : undefined;
}

export function writeNote(sql: Sql, name: string, note: object): void {
  const value = JSON.stringify(note);
  sql.run('REPLACE INTO notes VALUES (?, ?, ?)', name, value, checksumOf(name, value));
}

/** More than the header and the numbers of a row can take. */
const ROW_SLACK = 64;

/**
 * How much padding puts all of an entry's bytes on overflow pages, given the length of the text before it.
 *
 * `secure_delete` zeroes a row where it is now, but rebalancing a b-tree can leave earlier copies of a row
 * in the unused middle of a page. Overflow pages are never copied. A row keeps only the least local part
 * when the rest all but fills whole overflow pages: see "Cell Payload Overflow Pages" in SQLite's file format.
 */
export function paddingFor(pageSize: number, front: number, bytes: number): number {
  const local = Math.floor(((pageSize - 12) * 32) / 255) - 23;
  const perPage = pageSize - 4;
  const spilled = Math.max(front - local, 0) + bytes + ROW_SLACK;
  return local + Math.ceil(spilled / perPage) * perPage - ROW_SLACK - front - bytes;
}
