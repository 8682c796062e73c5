import { run } from './programs.js';

const packages = ['core', 'browser', 'node'];
for (const name of packages) run('vite', 'build', '--mode', name, '--logLevel', 'warn');
// Vite has just emptied dist, which an incremental tsc would not notice.
run('tsc', '-b', '--force', ...packages.map((name) => `packages/${name}`));
