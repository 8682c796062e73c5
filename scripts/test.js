import { spawnSync } from 'node:child_process';
import { findChromium, findProgram, findRedis, run } from './programs.js';
import './setup.js';

function missingPrograms() {
  const found = { 'redis-server': findRedis(), chromium: findChromium() };
  return Object.entries(found).flatMap(([name, path]) => (path ? [] : [name]));
}

if (missingPrograms().length > 0 && process.getuid?.() === 0 && findProgram('apt-get')) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  for (const args of [['update'], ['install', '-y', '--no-install-recommends', ...missingPrograms()]]) {
    spawnSync('apt-get', ['-qq', ...args], { stdio: 'inherit', env });
  }
}

const missing = missingPrograms();
const install =
  process.platform === 'darwin'
    ? `brew install ${missing.join(' ').replace('redis-server', 'redis')}`
    : `sudo apt-get install ${missing.join(' ')}`;
if (missing.length > 0 && process.env.CI === 'true') {
  console.error(`No suite may be skipped in CI. Run: ${install}`);
  process.exit(1);
}

run('biome', 'check', '--error-on-warnings', '.');
run('tsc', '-b', 'packages/browser', 'packages/node');
run('tsc', '-p', '.');
run('node', 'scripts/check-docs.js');
run('vitest', 'run', ...process.argv.slice(2));

if (missing.length > 0) {
  console.warn(`Skipped: the suites that need ${missing.join(' or ')}. To run them: ${install}`);
}
