// Installs each package outside the checkout as a user would, and runs it in Node and in Chromium.
import './setup.js';
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright';
import { bundlers, entrySize } from './packaging/bundlers.js';
import { runCommand, runInBrowser, runInNode } from './packaging/jobs.js';
import {
  offerCompiledSqlite,
  output,
  Project,
  pack,
  readJson,
  snapshot,
  step,
  tool,
} from './packaging/project.js';
import { chromiumArguments, findChromium, root } from './programs.js';

/** The browser entry is over its target. The ceiling keeps it from growing unnoticed: lower it as the entry shrinks. */
const ENTRY_KB = { target: 35, ceiling: 44 };
const BROWSER_DEPENDENCIES = [
  '@lukeed/ms',
  '@noble/hashes',
  '@ragtier/browser',
  '@ragtier/core',
  'comlink',
  'crc-32',
  'eventsource-parser',
  'idb',
];
const PEERS = ['@langchain/core', '@opentelemetry/api', 'ai', 'react', 'react-dom'];

const executablePath = findChromium();
assert(executablePath, 'Chromium is needed: install it, or set CHROMIUM.');
offerCompiledSqlite();
const tarballs = {
  root: pack('.'),
  core: pack('packages/core'),
  browser: pack('packages/browser'),
  node: pack('packages/node'),
};

/**
 * Libraries are checked too, so a declaration that needs a missing package fails.
 * @param {Project} project
 * @param {'node' | 'browser'} runtime
 */
function checkTypes(project, runtime) {
  const own =
    runtime === 'node' ? { types: ['node'], lib: ['es2023'] } : { types: [], customConditions: ['browser'] };
  for (const [module, moduleResolution] of [
    ['nodenext', 'nodenext'],
    ['preserve', 'bundler'],
  ]) {
    const compilerOptions = {
      module,
      moduleResolution,
      target: 'es2023',
      strict: true,
      noEmit: true,
      ...own,
    };
    project.write('tsconfig.json', JSON.stringify({ compilerOptions, files: [`${runtime}-types.ts`] }));
    project.run(tool('tsc'));
  }
}

/** @param {Project} project */
function checkServerRender(project) {
  assert.equal(project.run('node', 'server-render.js'), 'rendered');
  assert(!existsSync(join(project.folder, '.ragtier')));
}

/**
 * @param {Project} project
 * @param {...string} packages
 */
function checkNode(project, ...packages) {
  project.install(...packages);
  runInNode(project);
  runCommand(project);
}

/** @param {Project} project */
function checkAdapters(project) {
  project.add(...PEERS);
  assert.equal(project.run('node', 'adapters.js'), '2 hits');
}

await step("the root repeats each package's dependencies", () => {
  const manifest = readJson(root, 'package.json');
  const parts = ['core', 'browser', 'node'].map((name) => readJson(root, 'packages', name, 'package.json'));
  for (const field of ['dependencies', 'peerDependencies', 'peerDependenciesMeta']) {
    const outside = (/** @type {object} */ list) => ({ ...list, '@ragtier/core': undefined });
    assert.deepEqual(
      outside(manifest[field]),
      outside(Object.assign({}, ...parts.map((part) => part[field]))),
    );
  }
});

for (const [name, tarball] of Object.entries(tarballs)) {
  await step(`${name} tarball: licence, README, publint and attw`, () => {
    const files = output(root, 'tar', '-tzf', tarball).split('\n');
    for (const file of ['LICENSE', 'README.md']) assert(files.includes(`package/${file}`), `No ${file}.`);
    output(root, tool('publint'), 'run', tarball, '--strict');
    output(root, tool('attw'), tarball, '--profile', 'esm-only', '--no-definitely-typed');
  });
}

const whole = new Project('root');
await step('root tarball: server rendering', () => {
  whole.install(tarballs.root);
  checkServerRender(whole);
});
await step('root tarball: Node and the command', () => checkNode(whole));
await step('root tarball: types', () => {
  checkTypes(whole, 'browser');
  whole.add('@types/node');
  checkTypes(whole, 'node');
});
await step('root tarball: adapters', () => checkAdapters(whole));
await step('root tarball: size of the browser entry', async () => {
  const { eager, lazy } = await entrySize(whole.folder);
  const sizes = `${(eager / 1000).toFixed(1)} kB gzip, and ${Math.round(lazy / 1000)} kB loaded lazily`;
  assert(eager <= ENTRY_KB.ceiling * 1000, `${sizes}: over the ceiling of ${ENTRY_KB.ceiling} kB`);
  return eager <= ENTRY_KB.target * 1000 ? sizes : `${sizes}; MISSES its target of ${ENTRY_KB.target} kB`;
});

await step('git URL: builds, then Node and the command', () => checkNode(new Project('git'), snapshot()));

const server = new Project('node', '@ragtier/node');
await step('@ragtier/node: Node and the command', () => checkNode(server, tarballs.core, tarballs.node));
await step('@ragtier/node: types and adapters', () => {
  server.add('@types/node');
  checkTypes(server, 'node');
  checkAdapters(server);
});

await step('@ragtier/core: memory alone', () => {
  const project = new Project('core', '@ragtier/core');
  project.install(tarballs.core);
  assert.equal(project.run('node', 'node.js', 'read', 'read', 'update', 'read'), 'origin memory origin');
});

const client = new Project('browser', '@ragtier/browser');
await step('@ragtier/browser: nothing native or for Node, types and server rendering', () => {
  client.install(tarballs.core, tarballs.browser);
  const installed = Object.keys(readJson(client.folder, 'package-lock.json').packages).filter(Boolean);
  assert.deepEqual(
    installed,
    BROWSER_DEPENDENCIES.map((name) => `node_modules/${name}`),
  );
  const files = readdirSync(join(client.folder, 'node_modules'), { recursive: true, encoding: 'utf8' });
  assert.deepEqual(
    files.filter((file) => /\.(node|gyp)$/.test(file)),
    [],
  );
  checkTypes(client, 'browser');
  checkServerRender(client);
});

const browser = await chromium.launch({ executablePath, args: chromiumArguments });
for (const [name, bundle] of Object.entries(bundlers)) {
  await step(`root tarball with the hook, under ${name}`, async () =>
    runInBrowser(await browser.newPage(), await bundle(whole.folder, 'react.js'), { hook: true }),
  );
  await step(`@ragtier/browser under ${name}`, async () =>
    runInBrowser(await browser.newPage(), await bundle(client.folder, 'browser.js')),
  );
}
await browser.close();
