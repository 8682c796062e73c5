// Tries the packed root package on what CI lacks: Firefox, Valkey, and a later Node.
// Each is taken from FIREFOX, VALKEY_SERVER and SMOKE_NODE, or else from PATH.
import './setup.js';
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { delimiter, dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import puppeteer from 'puppeteer-core';
import { bundlers } from './packaging/bundlers.js';
import { runCommand, runInBrowser, runInNode } from './packaging/jobs.js';
import { env, offerCompiledSqlite, Project, pack, readJson, scratch, step } from './packaging/project.js';
import { findProgram } from './programs.js';

/**
 * @param {string} variable
 * @param {...string} names
 */
const program = (variable, ...names) =>
  resolve(
    process.env[variable] ?? findProgram(...names) ?? assert.fail(`Install ${names[0]}, or set ${variable}.`),
  );

offerCompiledSqlite();
const tarball = pack('.');
env.PATH = `${dirname(program('SMOKE_NODE', 'node'))}${delimiter}${env.PATH}`;
const project = new Project('smoke');
project.install(tarball);

await step('Node 22 or later', () => {
  const version = project.run('node', '-p', 'process.versions.node');
  assert(Number.parseInt(version, 10) >= 22, `This is Node ${version}: set SMOKE_NODE.`);
  runInNode(project);
  runCommand(project);
  project.run('node', 'erasure.js');
  return `${version}, better-sqlite3 ${readJson(project.folder, 'node_modules/better-sqlite3/package.json').version}`;
});

await step('Valkey', async () => {
  const valkey = program('VALKEY_SERVER', 'valkey-server');
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (probe.address());
  await once(probe.close(), 'close');
  const server = spawn(valkey, ['--bind', '127.0.0.1', '--port', `${port}`, '--save', ''], { cwd: scratch });
  try {
    for await (const line of createInterface(server.stdout)) if (/ready to accept/i.test(line)) break;
    env.APP_REDIS_URL = `redis://127.0.0.1:${port}`;
    runInNode(project, 'redis');
    return project.run(valkey, '--version');
  } finally {
    server.kill();
  }
});

await step('Firefox', async () => {
  project.add('react', 'react-dom');
  const executablePath = program('FIREFOX', 'firefox', 'firefox-esr');
  const browser = await puppeteer.launch({ browser: 'firefox', executablePath, timeout: 120_000 });
  try {
    await runInBrowser(await browser.newPage(), await bundlers['Vite build'](project.folder, 'react.js'), {
      hook: true,
    });
    return await browser.version();
  } finally {
    await browser.close();
  }
});
