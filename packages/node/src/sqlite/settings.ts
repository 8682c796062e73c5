import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { type Check, label, positiveDuration, refuse, sectionOrFalse, size } from '@ragtier/core/backend';

/** The `sqlite` option, checked. */
export interface SqliteSettings {
  readonly path?: string;
  readonly maxBytes?: number;
  readonly maxAge?: number;
}

export const DEFAULT_FOLDER = '.ragtier';
export const DEFAULT_MAX_BYTES = 2 ** 30;

const filePath: Check<string> = (value, name) => {
  const path = label(value, name);
  if (path === ':memory:') refuse(name, "a file's path (for no file, use sqlite: false)", path);
  // better-sqlite3 trims a path, and would open another file than the one we checked.
  if (/\0|[\s/\\]$/.test(path))
    refuse(name, "a file's path, with no NUL and no space or slash at its end", path);
  return resolve(path);
};

export const sqliteOption: Check<SqliteSettings | false> = sectionOrFalse({
  path: filePath,
  maxBytes: size,
  maxAge: positiveDuration,
});

/** Names that mean the same on every disk: no capitals, and none of Windows' devices. */
const PLAIN_NAME = /^(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,63}$/;

function fileName(name: string): string {
  if (PLAIN_NAME.test(name)) return name;
  const hint = name.toLowerCase().replace(/[^a-z0-9]+/g, '_');
  // JSON keeps lone surrogates apart, which UTF-8 would not. No plain name holds a "+".
  return `${hint.slice(0, 32)}+${createHash('sha256').update(JSON.stringify(name)).digest('hex').slice(0, 24)}`;
}

/** The absolute path of a cache's file. */
export const sqlitePath = (name: string, settings: SqliteSettings = {}): string =>
  resolve(settings.path ?? `${DEFAULT_FOLDER}/${fileName(name)}.sqlite`);
