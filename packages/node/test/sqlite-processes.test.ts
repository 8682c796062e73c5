import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectTo, NOWHERE, openFile, temporaryPath } from './support/sqlite.js';

const CHILD = fileURLToPath(new URL('support/sqlite-child.js', import.meta.url));

/** `fileBlocks` caps the size of the files it writes, which is how a full disk looks to it. */
function startProcess(path: string, fileBlocks?: number) {
  const limit = fileBlocks ? `ulimit -f ${fileBlocks};` : '';
  const child = spawn('sh', ['-c', `${limit} exec "$@"`, 'sh', process.execPath, CHILD, path], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  let calls = 0;
  const call = (command: string, ...args: unknown[]) =>
    new Promise((resolve, reject) => {
      const id = calls++;
      child.on('message', function listen(reply: { id: number; value?: unknown; error?: string }) {
        if (reply.id !== id) return;
        child.off('message', listen);
        if (reply.error) reject(new Error(reply.error));
        else resolve(reply.value);
      });
      child.send({ id, command, args });
    });
  return { call, kill, exited, disconnect: () => child.disconnect() };
}

async function startProcesses(path: string, length: number) {
  const processes = Array.from({ length }, () => startProcess(path));
  await Promise.all(processes.map(({ call }) => call('warnings')));
  return processes;
}

it('lets four busy processes create one file at the same moment, and all get on', async () => {
  const path = temporaryPath();
  const processes = await startProcesses(path, 4);
  const right = await Promise.all(processes.map(({ call }, n) => call('churn', n, 15)));
  expect(right).toEqual([960, 960, 960, 960]);
  await Promise.all(processes.map(({ call }) => call('flush')));
  expect((await openFile(path).changeLog.read(NOWHERE)).head.position).toBe(60);
  expect(connectTo(path).pragma('integrity_check', { simple: true })).toBe('ok');
});

it('loads a cold key once for four processes of fifty callers', async () => {
  const path = temporaryPath();
  const processes = await startProcesses(path, 4);
  const values = await Promise.all(processes.map(({ call }) => call('stampede', 200)));
  expect(values.flat()).toEqual(Array(200).fill('loaded'));
  expect(readFileSync(`${path}.loads`, 'utf8')).toBe('.');
});

it('replaces the holder of a lease when it is killed', async () => {
  const path = temporaryPath();
  const [holder, waiter] = await startProcesses(path, 2);
  holder.call('stampede', 60_000);
  await vi.waitFor(() => expect(existsSync(`${path}.loads`)).toBe(true), 10_000);
  const waiting = waiter.call('stampede', 0);
  await holder.kill();
  expect(await waiting).toEqual(Array(50).fill('loaded'));
});

it('carries a change to another process, also after the folder is deleted', async () => {
  const path = temporaryPath();
  const [writer, reader] = await startProcesses(path, 2);
  expect(await reader.call('read', 'a', 1)).toBe(1);
  for (const next of [2, 3]) {
    await writer.call('change');
    await vi.waitFor(async () => expect(await reader.call('read', 'a', next)).toBe(next), 10_000);
    await Promise.all([writer.call('flush'), reader.call('flush')]);
    rmSync(dirname(path), { recursive: true, force: true, maxRetries: 5 });
  }
});

it('keeps acknowledged changes when a writer is killed, and no longer counts it as live', async () => {
  const path = temporaryPath();
  const writer = startProcess(path);
  await writer.call('read', 'a', 'old');
  await writer.call('read', 'b', 'old');
  await writer.call('churn', 'first', 3);
  await writer.call('change');
  await writer.call('read', 'b', 'kept');
  await writer.call('flush');
  const withRedis = openFile(path, { home: 'redis' }).tier;
  await expect(withRedis.usage()).rejects.toThrow(/without Redis/);
  writer.call('churn', 'endless', 1e9);
  await writer.call('warnings');
  await writer.kill();

  const next = startProcess(path);
  expect([await next.call('read', 'a', 'new'), await next.call('read', 'b', 'new')]).toEqual(['new', 'kept']);
  await next.kill();
  expect((await withRedis.usage()).entries).toBe(0);
});

it('lets a process exit without closing its cache', async () => {
  const child = startProcess(temporaryPath());
  await child.call('churn', 'a', 5);
  child.disconnect();
  expect(await child.exited).toEqual([0, null]);
});

it('answers every read on a full disk, and says what is wrong', async () => {
  const { call } = startProcess(temporaryPath(), 400);
  // A change that finds no room rejects, and each round has one.
  expect(await call('churn', 'a', 5)).toBeGreaterThanOrEqual(5 * 63);
  await vi.waitFor(async () => expect(String(await call('warnings'))).toMatch(/disk/), 10_000);
});

it('runs alone on memory on a read-only disk, and says so', async () => {
  const path = temporaryPath();
  chmodSync(dirname(path), 0o555);
  const { call } = startProcess(path);
  await call('giveUpRoot');
  expect([await call('read', 'a', 1), await call('read', 'a', 2)]).toEqual([1, 1]);
  await call('change');
  expect(await call('read', 'a', 3)).toBe(3);
  expect(String(await call('warnings'))).toContain('EACCES');
});
