import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire, syncBuiltinESMExports } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { UnavailableError } from '@ragtier/core';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { root } from '../../../scripts/programs.js';
import { NOWHERE, openFile, temporaryPath } from './support/sqlite.js';

const { statSync } = fs;

function pretend(target: object, property: string, value: unknown): void {
  const real = Object.getOwnPropertyDescriptor(target, property) as PropertyDescriptor;
  Object.defineProperty(target, property, { value });
  onTestFinished(() => void Object.defineProperty(target, property, real));
}

function onStat(intercept: (stat: fs.BigIntStats) => void): void {
  vi.spyOn(fs, 'statSync').mockImplementation((path, options) => {
    const stat = statSync(path, options);
    if (stat) intercept(stat as fs.BigIntStats);
    return stat;
  });
  syncBuiltinESMExports();
}

afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
});

it('refuses better-sqlite3 13 on Node 20, and does not run alone', async () => {
  pretend(createRequire(import.meta.url)('better-sqlite3/package.json'), 'version', '13.0.3');
  pretend(process.versions, 'node', '20.19.0');
  const read = openFile(temporaryPath()).changeLog.read(NOWHERE);
  await expect(read).rejects.toThrow(/needs Node 22.*\^12\.8\.0/);
  await expect(read).rejects.not.toBeInstanceOf(UnavailableError);
});

describe('a file that is refused for a moment', () => {
  function open(platform: string, code: string) {
    const path = temporaryPath();
    fs.writeFileSync(path, '');
    pretend(process, 'platform', platform);
    let refusals = 3;
    onStat(() => {
      if (refusals-- > 0) throw Object.assign(new Error(code), { code });
    });
    return openFile(path).changeLog.read(NOWHERE);
  }

  it.each(['EPERM', 'EBUSY'])('is waited for on Windows: %s', async (code) => {
    expect((await open('win32', code)).records).toEqual([]);
  });

  it('is given up elsewhere', () => expect(open('linux', 'EPERM')).rejects.toThrow(UnavailableError));
});

it.runIf(process.platform === 'linux')('knows its own ruined file without statx', async () => {
  onStat((stat) => {
    stat.birthtimeNs = stat.ctimeNs;
  });
  const path = temporaryPath();
  const { changeLog } = openFile(path);
  const head = await changeLog.append(['a'], NOWHERE);
  await changeLog.close();
  // File times move in ticks of the kernel's clock.
  await sleep(20);
  fs.writeFileSync(path, 'garbage'.repeat(1000));
  expect((await openFile(path).changeLog.read(head)).head.epoch).not.toBe(head.epoch);
});

it('lets the process exit while a checkpoint meets a locked file', () => {
  const source = `
    import Sqlite from 'better-sqlite3';
    import { Checkpointer } from './packages/node/src/sqlite/checkpointer.ts';
    const connection = { path: process.argv[1], inodes: [] };
    const database = new Sqlite(connection.path).exec('PRAGMA journal_mode = WAL; CREATE TABLE t (a)');
    const checkpointer = new Checkpointer(console.error);
    await checkpointer.run(connection, 'RESTART');
    database.exec('PRAGMA locking_mode = EXCLUSIVE; INSERT INTO t VALUES (1)');
    checkpointer.run(connection, 'TRUNCATE').catch(() => {});
    setTimeout(() => process.exit(0), 100);`;
  const args = ['--import=tsx', '--input-type=module', '--eval', source, temporaryPath()];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: root, encoding: 'utf8' });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
});
