import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { ConfigurationError, UnavailableError } from '@ragtier/core';
import { sampleRecord } from '@ragtier/core/testing';
import { describe, expect, it, vi } from 'vitest';
import { connectTo, NOWHERE, openFile, temporaryPath } from './support/sqlite.js';

const records = (count: number) =>
  Array.from({ length: count }, (_, n) => sampleRecord(`k${n}`, { size: 5000 }));

/** A closed file that holds entries `k0`… and the changes `a`, `b` and `c`. */
async function usedFile() {
  const path = temporaryPath();
  const { tier, changeLog } = openFile(path);
  await tier.set(records(50));
  const head = await changeLog.append(['a', 'b', 'c'], NOWHERE);
  await tier.close();
  return { path, head };
}

describe('somebody else’s file', () => {
  const database = (mode: string) => (path: string) =>
    connectTo(path).exec(
      `PRAGMA journal_mode = ${mode}; CREATE TABLE entries (a); INSERT INTO entries VALUES (1)`,
    );
  const kinds: [string, (path: string) => unknown][] = [
    ['text', (path) => fs.writeFileSync(path, 'Dear diary. '.repeat(500))],
    ['one byte', (path) => fs.writeFileSync(path, 'x')],
    ['a database', (path) => database('DELETE')(path).close()],
    ['a WAL database in use', database('WAL')],
  ];

  it.each(kinds)('is left alone, with nothing put beside it: %s', async (_, make) => {
    const path = temporaryPath();
    make(path);
    const state = () => [fs.readFileSync(path, 'hex'), fs.statSync(path).mode, fs.readdirSync(dirname(path))];
    const before = state();
    const { tier, changeLog } = openFile(path);
    await expect(tier.set(records(1))).rejects.toThrow(/not a ragtier cache.*sqlite\.path/);
    await expect(changeLog.read(NOWHERE)).rejects.toThrow(UnavailableError);
    await tier.close();
    expect(state()).toEqual(before);
  });

  it.each(kinds.slice(0, 3))(
    'is left alone when it takes the place of ours while open: %s',
    async (_, make) => {
      const path = temporaryPath();
      const { tier, changeLog } = openFile(path);
      await tier.set(records(5));
      make(`${path}.theirs`);
      const before = fs.readFileSync(`${path}.theirs`, 'hex');
      fs.renameSync(`${path}.theirs`, path);
      await expect(changeLog.append(['a'], NOWHERE)).rejects.toThrow(/not a ragtier cache/);
      await tier.close();
      expect(fs.readFileSync(path, 'hex')).toBe(before);
    },
  );

  it('is not made out of a folder, or below a file', async () => {
    const { path } = await usedFile();
    await expect(openFile(dirname(path)).tier.usage()).rejects.toThrow(UnavailableError);
    await expect(openFile(join(path, 'below')).tier.usage()).rejects.toThrow(UnavailableError);
  });
});

describe('a file of another cache', () => {
  it('is refused to another name', async () => {
    const { path } = await usedFile();
    await expect(openFile(path, { name: 'KB' }).tier.get(['k0'])).rejects.toThrow(ConfigurationError);
    expect((await openFile(path).tier.usage()).entries).toBe(50);
  });

  it('is refused, not wiped, if its format is newer', async () => {
    const { path } = await usedFile();
    connectTo(path).exec('PRAGMA user_version = 2').close();
    await expect(openFile(path).tier.get(['k0'])).rejects.toThrow(/newer ragtier/);
    expect(connectTo(path).prepare('SELECT count(*) FROM entries').pluck().get()).toBe(50);
  });

  it.each([
    ['sqlite', 'redis'],
    ['redis', 'sqlite'],
  ] as const)('with its log in %s is refused to one with it in %s, until it closes', async (home, other) => {
    const path = temporaryPath();
    const [first, second] = [openFile(path, { home }), openFile(path, { home: other })];
    await first.tier.set(records(1));
    await expect(second.tier.get(['k0'])).rejects.toMatchObject({
      code: 'BAD_CONFIGURATION',
      message: expect.stringContaining('the same redis option'),
    });
    expect((await first.tier.usage()).entries).toBe(1);
    await first.tier.close();
    expect(await second.tier.get(['k0'])).toEqual([undefined]);
  });
});

describe('our own file', () => {
  const overwrite = (from: number, to?: number) => (path: string) =>
    fs.writeFileSync(path, fs.readFileSync(path).fill(0xa5, from, to));

  it.each<[string, (path: string) => unknown]>([
    ['garbage', overwrite(0)],
    ['a ruined schema', overwrite(100, 2048)],
    ['ruined pages', overwrite(8192)],
    ['cut short', (path) => fs.truncateSync(path, 50_000)],
    ['emptied', (path) => fs.truncateSync(path)],
    ['missing a table', (path) => connectTo(path).exec('DROP TABLE entries').close()],
  ])('starts afresh when it is %s', async (_, damage) => {
    const { path, head } = await usedFile();
    damage(path);
    const [first, second] = [openFile(path), openFile(path)];
    expect(await Promise.all([first.tier.get(['k49']), second.tier.get(['k49'])])).toEqual([
      [undefined],
      [undefined],
    ]);
    const { epoch } = await first.changeLog.append(['d'], head);
    expect(epoch).not.toBe(head.epoch);
    expect(await second.changeLog.read(head)).toMatchObject({ head: { epoch }, records: ['d'] });
  });

  it('keeps its contents when only the side files are damaged, or it is copied without them', async () => {
    const { path, head } = await usedFile();
    const copy = temporaryPath();
    fs.copyFileSync(path, copy);
    for (const side of ['lock', 'live']) fs.writeFileSync(`${path}-${side}`, 'garbage'.repeat(1000));
    for (const file of [path, copy]) expect((await openFile(file).changeLog.read(head)).head).toEqual(head);
  });

  it.each<[string, (path: string) => unknown]>([
    ['it is deleted', (path) => fs.rmSync(path)],
    ['its WAL is deleted', (path) => fs.rmSync(`${path}-wal`)],
    ['its WAL index is deleted', (path) => fs.rmSync(`${path}-shm`)],
    ['its folder is deleted', (path) => fs.rmSync(dirname(path), { recursive: true })],
    ['an older copy replaces it', (path) => fs.renameSync(`${path}.old`, path)],
  ])('brings old and new handles together on a new epoch when %s while open', async (_, disturb) => {
    for (const newcomerFirst of [false, true]) {
      const { path, head } = await usedFile();
      fs.copyFileSync(path, `${path}.old`);
      const [writer, watcher, newcomer] = [openFile(path), openFile(path), openFile(path)];
      const wake = vi.fn();
      watcher.changeLog.watch(wake);
      await watcher.changeLog.read(await writer.changeLog.append(['d'], head));

      disturb(path);
      if (newcomerFirst) expect((await newcomer.changeLog.read(NOWHERE)).head.epoch).not.toBe(head.epoch);
      await vi.waitFor(() => expect(wake).toHaveBeenCalled(), 10_000);
      const { epoch } = await writer.changeLog.append(['e'], head);
      expect(epoch).not.toBe(head.epoch);
      for (const { changeLog } of [watcher, newcomer]) {
        expect(await changeLog.read(head)).toMatchObject({ head: { epoch }, records: ['e'] });
      }
      expect(writer.reports[0]).toContain('deleted or replaced');
    }
  });

  it('is one file under a link and under its own path', async () => {
    const [path, link] = [temporaryPath(), temporaryPath()];
    fs.symlinkSync(path, link);
    const head = await openFile(link).changeLog.append(['a'], NOWHERE);
    expect((await openFile(path).changeLog.read(NOWHERE)).head).toEqual(head);
  });

  it.each([
    'DELETE FROM changes WHERE id = 2',
    'DELETE FROM changes WHERE id = 3',
    "REPLACE INTO notes SELECT 'log', value, checksum FROM notes WHERE name = 'owner'",
    'REPLACE INTO changes SELECT 2, checksum, record FROM changes WHERE id = 1',
    "UPDATE changes SET record = 'B' WHERE id = 2",
    `UPDATE notes SET value = replace(value, '"head":3', '"head":2')`,
  ])('starts a new epoch after %s', async (damage) => {
    const { path, head } = await usedFile();
    connectTo(path).exec(damage).close();
    const { changeLog } = openFile(path);
    const page = await changeLog.read(NOWHERE);
    expect(page.head.epoch).not.toBe(head.epoch);
    await changeLog.append(['d'], page.head);
    expect((await changeLog.read(head)).records).toEqual(['d']);
  });
});

describe('a locked file', () => {
  it('is waited for off the event loop, in order, while reads go on', async () => {
    const { path, head } = await usedFile();
    const { tier, changeLog } = openFile(path);
    await tier.usage();
    const other = connectTo(path).exec('BEGIN IMMEDIATE');
    const appends = Promise.all([...'defgh'].map((record) => changeLog.append([record], head)));
    // This timer could never fire during a synchronous wait.
    const unlocked = new Promise((resolve) => setTimeout(() => resolve(other.exec('COMMIT')), 100));
    expect((await tier.get(['k0']))[0]).toBeDefined();
    await Promise.all([appends, unlocked]);
    expect((await changeLog.read(head)).records).toEqual([...'defgh']);
  });

  it('rejects with the cause in the end, and works again once it is free', async () => {
    const { path, head } = await usedFile();
    const { changeLog } = openFile(path);
    const other = connectTo(path).exec('BEGIN IMMEDIATE');
    const error = await changeLog.append(['d'], head).catch((error) => error);
    expect(error).toMatchObject({ name: 'Error', cause: { code: 'SQLITE_BUSY' } });
    other.exec('COMMIT');
    expect(await changeLog.append(['d'], head)).toEqual({ ...head, position: 4 });
  });
});

it('opens a file of the first format', async () => {
  const path = temporaryPath();
  fs.copyFileSync(new URL('fixtures/stored/sqlite-v1.db', import.meta.url), path);
  const { tier, changeLog } = openFile(path);
  const { head, records } = await changeLog.read(NOWHERE);
  expect(records).toEqual(['first', 'second']);
  expect(await tier.erasedThrough()).toEqual({ ...head, position: 1 });
  expect(await tier.get(['a'])).toEqual([Buffer.from('the bytes of an entry')]);
  await tier.erase({ by: 'tag', tags: [7], before: head });
  expect(await tier.get(['a'])).toEqual([undefined]);
});
