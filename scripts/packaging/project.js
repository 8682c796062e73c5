// Packs ragtier, and installs it in projects outside the checkout.
import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { root } from '../programs.js';

export const scratch = mkdtempSync(join(tmpdir(), 'ragtier-packaging-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** @param {...string} path */
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** @param {string} name */
export const tool = (name) => join(root, 'node_modules/.bin', name);

/** The environment of a user's shell, without what `npm run` says about the checkout. */
export const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);
env.PATH = env.PATH?.split(delimiter)
  .filter((folder) => !folder.endsWith(join('node_modules', '.bin')))
  .join(delimiter);

/**
 * Gives what the program printed, or throws with all of it.
 * @param {string} cwd
 * @param {string} program
 * @param {...string} args
 */
export function output(cwd, program, ...args) {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    cwd,
    env,
    encoding: 'utf8',
    timeout: 900_000,
  });
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed.\n${error ?? stdout + stderr}`);
  return stdout.trim();
}

/**
 * @param {string} title
 * @param {() => unknown} check What it gives, if text, is printed too.
 */
export async function step(title, check) {
  const startedAt = performance.now();
  try {
    const note = await check();
    const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
    console.log(`ok    ${title}${typeof note === 'string' && note ? `: ${note}` : ''} (${seconds} s)`);
  } catch (error) {
    console.error(`FAIL  ${title}\n`, error);
    process.exitCode = 1;
  }
}

/**
 * A tarball of what is built now.
 * @param {string} folder
 */
export function pack(folder) {
  const printed = output(
    join(root, folder),
    'npm',
    'pack',
    '--ignore-scripts',
    '--pack-destination',
    scratch,
  );
  return join(scratch, printed.split('\n').at(-1) ?? '');
}

/** The git URL of the files as they are now, committed or not. It holds nothing built. */
export function snapshot() {
  const repository = join(scratch, 'ragtier.git');
  const git = [
    '--git-dir',
    repository,
    '--work-tree',
    root,
    '-c',
    'user.name=check',
    '-c',
    'user.email=check@localhost',
  ];
  output(scratch, 'git', 'init', '--bare', repository);
  output(root, 'git', ...git, 'add', '--all');
  output(root, 'git', ...git, 'commit', '--no-gpg-sign', '--no-verify', '--message', 'Snapshot');
  return `git+file://${repository}`;
}

/**
 * Offers the checkout's compiled better-sqlite3 to that package's own installer, which would otherwise compile
 * for minutes each time. Install scripts stay on. Another version of the package or of Node passes it by.
 */
export function offerCompiledSqlite() {
  const folder = join(root, 'node_modules/better-sqlite3');
  const addon = 'build/Release/better_sqlite3.node';
  if (!existsSync(join(folder, addon))) return;
  const { version } = readJson(folder, 'package.json');
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}`;
  output(folder, 'tar', '-czf', join(scratch, `${name}.tar.gz`), addon);
  env.npm_config_better_sqlite3_local_prebuilds = scratch;
}

/** An application with the files of test/packaging, in which `ragtier` becomes the package under test. */
export class Project {
  /**
   * @param {string} name
   * @param {string} [entry]
   */
  constructor(name, entry = 'ragtier') {
    this.folder = join(scratch, name);
    mkdirSync(this.folder);
    this.write('package.json', JSON.stringify({ name, private: true, type: 'module' }));
    const files = join(root, 'test/packaging');
    for (const file of readdirSync(files)) {
      const source = readFileSync(join(files, file), 'utf8');
      const own = source
        .replace(/'ragtier(\/browser)?'/, `'${entry}'`)
        .replaceAll("'ragtier/", "'@ragtier/core/");
      this.write(file, entry === 'ragtier' ? source : own);
    }
  }

  /**
   * @param {string} file
   * @param {string} text
   */
  write(file, text) {
    writeFileSync(join(this.folder, file), text);
  }

  /**
   * @param {string} program
   * @param {...string} args
   */
  run(program, ...args) {
    return output(this.folder, program, ...args);
  }

  /** @param {...string} packages */
  install(...packages) {
    this.run('npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', ...packages);
  }

  /**
   * Installs the versions that the checkout has.
   * @param {...string} names
   */
  add(...names) {
    this.install(
      ...names.map((name) => `${name}@${readJson(root, 'node_modules', name, 'package.json').version}`),
    );
  }
}
