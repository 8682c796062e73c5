// Each bundler, as it comes, from an entry file to the URL of a page.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import * as esbuild from 'esbuild';
import * as vite from 'vite';
import webpack from 'webpack';

/** @typedef {{ resolvedUrls: { local: string[] } | null, close(): Promise<void> }} Site */

/** @param {string} script */
const html = (script) => `<!doctype html><link rel="icon" href="data:,"><script ${script}></script>`;
const loopback = { host: '127.0.0.1', port: 0 };

/**
 * @param {string} folder
 * @param {string} entry
 * @returns {vite.InlineConfig}
 */
function viteApp(folder, entry) {
  writeFileSync(join(folder, 'index.html'), html(`type="module" src="/${entry}"`));
  return { root: folder, configFile: false, logLevel: 'error', server: loopback, preview: loopback };
}

/**
 * @param {string} outDir
 * @param {string} script
 */
function serve(outDir, script) {
  mkdirSync(outDir, { recursive: true });
  writeFileSync(join(outDir, 'index.html'), html(script));
  return vite.preview({ root: join(outDir, '..'), configFile: false, build: { outDir }, preview: loopback });
}

/** @satisfies {Record<string, (folder: string, entry: string) => Promise<Site>>} */
export const bundlers = {
  async 'Vite dev'(folder, entry) {
    // A build in this process has set it to production.
    delete process.env.NODE_ENV;
    return (await vite.createServer(viteApp(folder, entry))).listen();
  },
  async 'Vite build'(folder, entry) {
    delete process.env.NODE_ENV;
    await vite.build(viteApp(folder, entry));
    return vite.preview(viteApp(folder, entry));
  },
  async 'webpack 5'(folder, entry) {
    const path = join(folder, 'webpack');
    const compiler = webpack({ mode: 'production', context: folder, entry: `./${entry}`, output: { path } });
    const { errors = [], warnings = [] } = (await promisify(compiler.run).call(compiler))?.toJson() ?? {};
    // It warns of any file over 244 kB, which the lazy worker is.
    const trouble = [...errors, ...warnings].filter(({ message }) => !/size limit|performance/.test(message));
    assert.deepEqual(trouble, []);
    return serve(path, 'defer src="/main.js"');
  },
  async esbuild(folder, entry) {
    const outdir = join(folder, 'esbuild');
    const { warnings } = await esbuild.build({ entryPoints: [join(folder, entry)], bundle: true, outdir });
    assert.deepEqual(warnings, []);
    return serve(outdir, `defer src="/${entry}"`);
  },
};

/**
 * The gzipped bytes that a page importing `createCache` loads at once, and those it may load later.
 * @param {string} folder
 */
export async function entrySize(folder) {
  const input = join(folder, 'size.js');
  writeFileSync(input, "import { createCache } from 'ragtier';\nglobalThis.createCache = createCache;");
  const { output } = /** @type {vite.Rolldown.RolldownOutput} */ (
    await vite.build({
      root: folder,
      configFile: false,
      logLevel: 'error',
      build: { write: false, rolldownOptions: { input } },
    })
  );
  const chunks = output.filter((file) => file.type === 'chunk');
  const eager = new Set(chunks.filter((chunk) => chunk.isEntry).map((chunk) => chunk.fileName));
  for (const name of eager)
    for (const file of chunks.find((chunk) => chunk.fileName === name)?.imports ?? []) eager.add(file);
  const sizes = { eager: 0, lazy: 0 };
  for (const { fileName, code } of chunks)
    sizes[eager.has(fileName) ? 'eager' : 'lazy'] += gzipSync(code).length;
  return sizes;
}
