import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { chromium } from 'playwright';
import { onTestFinished, vi } from 'vitest';
import { chromiumArguments, findChromium, root } from '../../scripts/programs.js';
import type { Answer } from '../chat/protocol.js';

export const PATIENCE = { timeout: 30_000, interval: 50 };
export const SHOP = {
  'refunds.md': '# Refunds\n\nRefunds take 14 days.\n',
  'guides/shipping.md': '# Shipping\n\nParcels travel by train.\n',
};

export const hasChromium = findChromium() !== undefined;
export const launchChromium = () =>
  chromium.launch({ executablePath: findChromium(), args: chromiumArguments });

/** A folder of these files, which is deleted after the test. */
export function folderOf(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-example-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** Runs what `npm start` runs, less the build, which must not happen under other tests' feet. */
export function run(args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'examples/chat/server/main.ts', ...args], {
    cwd: root,
    env: { ...process.env, PORT: '0', REDIS_URL: '', STATE_DIR: env.STATE_DIR ?? folderOf(), ...env },
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  const exited = once(child, 'close').then(([code]) => code as number | null);
  const stop = (signal: NodeJS.Signals = 'SIGINT') => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(async () => void (await stop('SIGKILL')));
  return { output: () => output, exited, stop };
}

export async function start(args: string[], env?: Record<string, string>) {
  const server = run(args, env);
  const url = await vi.waitFor(() => {
    const address = /Chat page: (\S+)\n/.exec(server.output())?.[1];
    if (!address) throw new Error(`Not serving yet:\n${server.output()}`);
    return address;
  }, PATIENCE);

  const call = (path: string, query: Record<string, string> = {}, method = 'GET', json?: object) =>
    fetch(`${url}/api/${path}?${new URLSearchParams(query)}`, {
      method,
      ...(json && { body: JSON.stringify(json), headers: { 'content-type': 'application/json' } }),
    });

  async function ask(question: string) {
    const { source, passages }: Answer = await (await call('search', { question })).json();
    return { source, text: passages[0]?.blocks[0]?.text };
  }

  /** The tiers that answered in the terminal, each once. */
  const sources = (attempt: 'first' | 'again') => [
    ...new Set(
      Array.from(server.output().matchAll(new RegExp(`^  ${attempt}  (\\w+)`, 'gm')), (row) => row[1]),
    ),
  ];
  return { ...server, url, port: new URL(url).port, call, ask, sources };
}
