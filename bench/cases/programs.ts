// What takes a new process: importing the package, and the command line.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/programs.js';
import { untracked } from '../contenders/index.ts';
import { type Case, OURS, row, sidesOf } from '../harness/case.ts';
import { newFile } from '../harness/resources.ts';
import { zipf } from '../harness/workload.ts';
import { storedFile } from './api.ts';
import { timeCalls } from './calls.ts';
import { english } from './trials.ts';

// With REDIS_URL set, the commands would change a real deployment.
const { REDIS_URL: _, ...env } = process.env;

/** Throws unless it exits with 0. */
const node = (...args: string[]) =>
  execFileSync(process.execPath, args, { cwd: join(root, 'bench'), env, encoding: 'utf8' });

export const importing: Case = {
  name: 'import',
  rows: [row('time', 'Importing the package in a new process', 'ms')],
  sides: sidesOf([OURS, ...untracked], async (name) => {
    const specifier = name === OURS ? '@ragtier/node' : name;
    const script = `const start = performance.now(); await import('${specifier}'); console.log(performance.now() - start);`;
    return {
      round: async () => ({ time: { value: Number.parseFloat(node('--input-type=module', '-e', script)) } }),
    };
  }),
};

const ragtier = (...args: string[]) => node(join(root, 'packages/node/dist/cli.js'), ...args);
const files = new Map<number, string>();

const onFile =
  (entries: number, ...args: string[]) =>
  async () => {
    const path = files.get(entries) ?? (await storedFile(entries));
    files.set(entries, path);
    return () => JSON.parse(ragtier(...args, '--name', 'bench', '--sqlite', path, '--json'));
  };

const replaying = (requests: number) => () => {
  const log = newFile('queries.txt');
  writeFileSync(log, Array.from(zipf(requests / 4, 0.9, requests), english().keyOf).join('\n'));
  return () => JSON.parse(ragtier('replay', log, '--json'));
};

export const cli: Case = {
  ...timeCalls('cli', {
    'Node, starting and doing nothing': () => () => node('-e', ''),
    '`ragtier --help`': () => () => ragtier('--help'),
    '`ragtier stats`, 10 entries': onFile(10, 'stats'),
    '`ragtier stats`, 20,000 entries': onFile(20_000, 'stats'),
    '`ragtier inspect`, 20,000 entries': onFile(20_000, 'inspect', 'key'),
    '`ragtier invalidate` of one document, 20,000 entries': onFile(
      20_000,
      'invalidate',
      '--updated',
      'doc-7',
    ),
    '`ragtier clear` of one scope, 20,000 entries': onFile(20_000, 'clear', '--scope', 'acme'),
    '`ragtier replay`, 1,000 requests': replaying(1000),
    '`ragtier replay`, 50,000 requests': replaying(50_000),
  }),
  rounds: 3,
};
