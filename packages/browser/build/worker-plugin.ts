import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build, type Plugin, type Rolldown } from 'vite';

const fromHere = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const locate = createRequire(import.meta.url).resolve;

/** A module whose default export is a string. */
function textModule(name: string, text: () => string | Promise<string>): Plugin {
  // The chunk is named after the last part; some hosts refuse a file whose name starts with an underscore.
  const resolvedId = `\0virtual/${name}`;
  return {
    name,
    resolveId: (source) => (source === `virtual:${name}` ? resolvedId : null),
    load: async (id) => (id === resolvedId ? `export default ${JSON.stringify(await text())};` : null),
  };
}

/** One classic script that needs no other file, under the licences of the libraries inside it. */
async function bundleWorker(): Promise<string> {
  const wasm = locate('sql.js/dist/sql-wasm-browser.wasm');
  const [{ output }] = (await build({
    configFile: false,
    root: fromHere('..'),
    logLevel: 'warn',
    plugins: [textModule('sql-js-wasm', () => gzipSync(readFileSync(wasm), { level: 9 }).toString('base64'))],
    resolve: {
      alias: {
        '@ragtier/core/backend': fromHere('../../core/src/backend.ts'),
        '@ragtier/core': fromHere('../../core/src/index.ts'),
      },
    },
    build: {
      write: false,
      target: 'es2023',
      lib: { entry: 'src/worker.ts', formats: ['iife'], name: 'worker' },
    },
  })) as [Rolldown.RolldownOutput];
  const licence = readFileSync(join(dirname(wasm), '../LICENSE'), 'utf8');
  const comlink = 'Comlink: Copyright 2019 Google LLC, under the Apache License 2.0.';
  return `/*! ragtier's worker. ${comlink}\n\nsql.js: ${licence}*/\n${output[0].code}`;
}

/**
 * Gives the worker's source as the module `virtual:sql-js-worker`: a string is the one form of a worker that
 * every bundler ships with no configuration. With `emit`, it is also written out as `worker.js`.
 */
export function sqlJsWorker({ emit = false } = {}): Plugin {
  let bundled: Promise<string> | undefined;
  const source = () => {
    bundled ??= bundleWorker();
    return bundled;
  };
  return {
    ...textModule('sql-js-worker', source),
    async generateBundle() {
      if (emit) this.emitFile({ type: 'asset', fileName: 'worker.js', source: await source() });
    },
  };
}
