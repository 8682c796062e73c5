import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { sampleRecord } from '@ragtier/core/testing';
import { expect, it } from 'vitest';
import { sqliteOption, sqlitePath } from '../src/sqlite/index.js';
import { openFile, temporaryPath } from './support/sqlite.js';

it('parses sizes and durations, and resolves the path at once', () => {
  expect(sqliteOption({ path: 'a/b.db', maxBytes: '2MB', maxAge: '1m' }, 'sqlite')).toEqual({
    path: resolve('a/b.db'),
    maxBytes: 2 ** 21,
    maxAge: 60_000,
  });
  expect(sqliteOption(false, 'sqlite')).toBe(false);
});

it.each(['', ':memory:', 'folder/', 'name ', 'a\0b', 7])('refuses the path %j', (path) => {
  expect(() => sqliteOption({ path }, 'sqlite')).toThrow(/^sqlite\.path must be/);
});

it('gives each name a file of its own inside the default folder, on any disk', () => {
  const names = [
    'kb',
    'KB',
    'k/b',
    'k_b',
    '../kb',
    '.',
    'con',
    'kb.sqlite',
    '\ud800',
    '\ud801',
    'a\0',
    '知识',
  ];
  const paths = [...names, 'x'.repeat(4096), 'x'.repeat(4095)].map((name) => sqlitePath(name));
  expect(paths[0]).toBe(resolve('.ragtier/kb.sqlite'));
  expect(new Set(paths.map((path) => path.toLowerCase())).size).toBe(paths.length);
  for (const path of paths) {
    expect(dirname(path)).toBe(resolve('.ragtier'));
    expect(basename(path)).toMatch(/^(?!con\.)[\w+-]{1,64}\.sqlite$/);
  }
});

it('touches the disk only on first use, and then keeps everything private and out of git', async () => {
  const folder = join(dirname(temporaryPath()), '.ragtier');
  const path = join(folder, 'kb.sqlite');
  const { tier, changeLog, lock } = openFile(path);
  changeLog.watch(() => {});
  lock.watch(() => {});
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(existsSync(folder)).toBe(false);

  await tier.set([sampleRecord('a')]);
  const modes = [folder, path, `${path}-wal`, `${path}-shm`].map((file) => statSync(file).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('*\n');
});

it('does not make git ignore a folder of the user’s', async () => {
  const path = temporaryPath();
  await openFile(path).tier.usage();
  expect(existsSync(join(dirname(path), '.gitignore'))).toBe(false);
});
