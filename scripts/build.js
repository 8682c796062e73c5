import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './programs.js';

const packages = ['core', 'browser', 'node'];
for (const name of packages) run('vite', 'build', '--mode', name, '--logLevel', 'warn');
// Vite has just emptied dist, which an incremental tsc would not notice.
run('tsc', '-b', '--force', ...packages.map((name) => `packages/${name}`));

// The root package is a copy of the three, joined by relative imports. It cannot depend on them by name, since
// a git URL or a tarball must install with no registry, and package managers disagree about `file:` paths.
const dist = join(root, 'dist');
rmSync(dist, { recursive: true, force: true });
for (const name of packages)
  cpSync(join(root, 'packages', name, 'dist'), join(dist, name), { recursive: true });
for (const file of readdirSync(dist, { recursive: true, encoding: 'utf8' })) {
  if (!/\.[jt]s$/.test(file)) continue;
  const up = '../'.repeat(file.split(/[/\\]/).length - 1);
  const joined = readFileSync(join(dist, file), 'utf8').replace(
    /(from |import[ (])["']@ragtier\/(\w+)(?:\/(\w+))?["']/g,
    (_, keyword, name, entry = 'index') => `${keyword}"${up}${name}/${entry}.js"`,
  );
  writeFileSync(join(dist, file), joined);
}
chmodSync(join(dist, 'node/cli.js'), 0o755);
