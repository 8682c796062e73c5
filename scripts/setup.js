// Installs and builds whatever is missing or older than its source.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './programs.js';

/** @param {string} path */
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string} name */
function isBuilt(name) {
  const built = modified(`dist/${name}/index.d.ts`);
  const files = readdirSync(join(root, `packages/${name}/src`), { recursive: true });
  return files.every((file) => modified(`packages/${name}/src/${file}`) <= built);
}

/** @param {string} folder */
export const needsInstall = (folder) =>
  modified(`${folder}/node_modules/.package-lock.json`) < modified(`${folder}/package-lock.json`);

if (needsInstall('.')) {
  console.log('Installing. On Node 20, better-sqlite3 compiles for about two minutes.');
  run('npm', 'ci');
}
if (!['core', 'browser', 'node'].every(isBuilt)) run('node', 'scripts/build.js');
