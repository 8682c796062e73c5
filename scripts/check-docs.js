// Type-checks each TypeScript sample in the docs as a module of its own, and checks the links between pages.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root, run } from './programs.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(root, 'docs')).map((file) => `docs/${file}`),
].filter((file) => file.endsWith('.md'));
const samples = join(root, '.samples');
rmSync(samples, { recursive: true, force: true });
mkdirSync(samples);

/** @param {string} path */
const anchorsOf = (path) =>
  Array.from(readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm), ([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

for (const page of pages) {
  const text = readFileSync(join(root, page), 'utf8');
  for (const { 1: language, 2: code, index } of text.matchAll(/^```(tsx?)\r?\n(.*?)^```/gms)) {
    // Padded so that an error's line number is the page's.
    const line = text.slice(0, index).split('\n').length;
    const file = `${page.replaceAll('/', '-')}-${line}.${language}`;
    writeFileSync(join(samples, file), `${'\n'.repeat(line)}${code}export {};\n`);
  }
  for (const [link, file, anchor] of text.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)) {
    const target = file ? join(root, dirname(page), file) : join(root, page);
    if (existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))) continue;
    console.error(`${page}: broken link ${link.slice(1)}`);
    process.exitCode = 1;
  }
}

const config = {
  extends: '../tsconfig.json',
  compilerOptions: { rootDir: '..', jsx: 'react-jsx', noUnusedLocals: false, noUnusedParameters: false },
  include: ['.', '../docs/samples.d.ts'],
};
writeFileSync(join(samples, 'tsconfig.json'), JSON.stringify(config));
run('tsc', '-p', '.samples');
rmSync(samples, { recursive: true });
