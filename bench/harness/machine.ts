import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, loadavg, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { findChromium, findRedis, root } from '../../scripts/programs.js';
import { corpusName } from './corpus.ts';

const manifest = (folder: string) => JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));

const versionsIn = (folder: string, names: string[]) =>
  names.map((name) => `${name} ${manifest(join(folder, 'node_modules', name)).version}`).join(', ');

const versionOf = (program: string | undefined) =>
  program
    ? /\d+(\.\d+)+/.exec(execFileSync(program, ['--version'], { encoding: 'utf8', stdio: 'pipe' }))?.[0]
    : 'not installed';

export const describeMachine = () => ({
  Hardware: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, ${type()} ${arch()}, load ${loadavg()[0]?.toFixed(1)} at the start`,
  Programs: `Node ${process.versions.node}, Redis ${versionOf(findRedis())} on loopback, Chromium ${versionOf(findChromium())}`,
  ragtier: `${manifest('.').version}, on ${versionsIn('.', ['ioredis', 'better-sqlite3'])}`,
  'Peers and tools': versionsIn('bench', Object.keys(manifest('bench').dependencies)),
  Text: corpusName,
});
