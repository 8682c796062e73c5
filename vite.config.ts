import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { playwright } from '@vitest/browser-playwright';
import { defineConfig, type ViteUserConfig } from 'vitest/config';
import { sqlJsWorker } from './packages/browser/build/worker-plugin.js';
import { chromiumArguments, findChromium } from './scripts/programs.js';

const fromRoot = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** `vite build --mode <package>` builds each file that the package's manifest exports. */
function library(name: string): ViteUserConfig {
  const root = fromRoot(`packages/${name}`);
  const manifest = JSON.parse(readFileSync(`${root}/package.json`, 'utf8'));
  const entries = Object.values<string>({ ...manifest.exports, ...manifest.bin })
    .filter((file) => file.endsWith('.js'))
    .map((file) => basename(file, '.js'))
    // Its plugin builds this one, with nothing left outside.
    .filter((entry) => entry !== 'worker');
  const outside = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  return {
    root,
    plugins: name === 'browser' ? [sqlJsWorker({ emit: true })] : [],
    build: {
      target: 'es2023',
      minify: false,
      lib: {
        entry: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
        formats: ['es'],
      },
      rolldownOptions: {
        external: (id) => id.startsWith('node:') || outside.some((dep) => `${id}/`.startsWith(`${dep}/`)),
      },
    },
  };
}

/**
 * A test's name says where it runs: `*.shared.test.ts` everywhere, `*.browser.test.ts` under happy-dom
 * and in Chromium, `*.chromium.test.ts` in Chromium alone, and any other in Node.
 */
function tests(): ViteUserConfig {
  const named = (...kinds: string[]) => kinds.map((kind) => `{packages,test}/**/*.${kind}.test.ts`);
  const runtime = (file: string) => ({ alias: { '#runtime': fromRoot(`test/support/${file}.ts`) } });
  const executablePath = findChromium();
  return {
    plugins: [sqlJsWorker()],
    resolve: {
      alias: [
        { find: /^@ragtier\/(\w+)$/, replacement: fromRoot('packages/$1/src/index.ts') },
        { find: /^@ragtier\/(\w+)\/(\w+)$/, replacement: fromRoot('packages/$1/src/$2.ts') },
      ],
    },
    test: {
      testTimeout: 30_000,
      hookTimeout: 60_000,
      projects: [
        {
          extends: true,
          resolve: runtime('node-runtime'),
          test: {
            name: 'node',
            include: ['{packages,test,examples}/**/*.test.ts'],
            exclude: ['**/node_modules/**', ...named('browser', 'chromium')],
          },
        },
        {
          extends: true,
          resolve: runtime('browser-runtime'),
          test: {
            name: 'happy-dom',
            environment: 'happy-dom',
            setupFiles: ['fake-indexeddb/auto'],
            include: named('shared', 'browser'),
          },
        },
        {
          extends: true,
          resolve: runtime('browser-runtime'),
          optimizeDeps: {
            include: [
              'react',
              'react-dom/client',
              'react-dom/server',
              'comlink',
              'idb',
              'fast-check',
              'crc-32',
              '@lukeed/ms',
              '@noble/hashes/sha2.js',
            ],
          },
          test: {
            name: 'chromium',
            include: executablePath ? named('shared', 'browser', 'chromium') : [],
            browser: {
              enabled: executablePath !== undefined,
              headless: true,
              screenshotFailures: false,
              provider: playwright({ launchOptions: { executablePath, args: chromiumArguments } }),
              instances: [{ browser: 'chromium' }],
            },
          },
        },
      ],
    },
  };
}

export default defineConfig(({ command, mode }) => (command === 'build' ? library(mode) : tests()));
