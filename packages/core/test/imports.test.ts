import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const source = fileURLToPath(new URL('../src', import.meta.url));

/** A folder may import from itself and from lower rows only. Entry points, at the top, may import anything. */
const LAYERS = [['retrieval'], ['cache'], ['changes', 'origin', 'tiers'], ['entry'], ['support']];
const rowOf = (folder: string) => LAYERS.findIndex((row) => row.includes(folder));

function wrongImports(file: string, text: string): string[] {
  const [folder] = file.split('/');
  const specifiers = Array.from(text.matchAll(/(?:from |import\(|^import )'([^']+)'/gm), (match) => match[1]);
  return specifiers.filter((specifier) => {
    if (!specifier.startsWith('.')) return specifier.startsWith('node:');
    const [target] = posix.join(file, '..', specifier).split('/');
    return rowOf(folder) >= 0 && target !== folder && rowOf(target) <= rowOf(folder);
  });
}

it("keeps core's imports pointing one way, and away from Node", () => {
  const files = readdirSync(source, { recursive: true }).filter((file) => file.endsWith('.ts'));
  const wrong = files.flatMap((file) =>
    wrongImports(file.replaceAll('\\', '/'), readFileSync(join(source, file), 'utf8')).map(
      (found) => `${file}: ${found}`,
    ),
  );
  expect(files.length).toBeGreaterThan(50);
  expect(wrong).toEqual([]);
});

it.each(['../cache/reader.js', '../changes/log.js', '../create-cache.js', 'node:fs'])(
  'would refuse %s in tiers',
  (specifier) => {
    expect(wrongImports('tiers/stack.ts', `import { x } from '${specifier}';`)).toEqual([specifier]);
  },
);
