import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { main } from '../../src/cli/main.ts';

/** Runs a command line in this process, with no environment but the one given. */
export async function ragtier(
  argv: string[],
  { env = {}, input = '' as string | Buffer, isTTY = false } = {},
) {
  let out = '';
  let err = '';
  const code = await main(argv, {
    env,
    stdin: Readable.from([Buffer.from(input)]),
    stdout: { write: (text) => (out += text) },
    stderr: { isTTY, write: (text) => (err += text) },
  });
  return { code, out, err, json: () => JSON.parse(out) };
}

export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-cli-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function fileWith(name: string, content: string | Buffer): string {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

/** Seeded numbers of questions, a few common and most rare. */
export function longTail(requests: number, questions = 1e6): number[] {
  let state = 7;
  return Array.from({ length: requests }, () => {
    state = (state * 48_271) % 0x7fffffff;
    return Math.floor((1 + (state / 0x7fffffff) * (questions ** 0.1 - 1)) ** 10);
  });
}
