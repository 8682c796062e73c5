import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

const main = fileURLToPath(new URL('main.ts', import.meta.url));

it('holds each limit at its edge and past it, under a cap on the heap', { timeout: 150_000 }, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', main, 'limits']);
  expect(stdout).toMatch(/ids in a change[\s\S]*endless ids[\s\S]*Passed/);
});
