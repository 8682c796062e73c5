import { realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Folder, MAX_BYTES } from '../chat/server/folder.js';
import { passagesOf, textOf } from '../chat/server/passages.js';
import { folderOf } from './support.js';

function open(path: string) {
  const warnings: string[] = [];
  return { folder: new Folder(realpathSync(path), (message) => warnings.push(message)), warnings };
}

test('reads nested Markdown, and says once what it skips', async () => {
  const { folder, warnings } = open(
    folderOf({
      'a/b/deep.MD': '\uFEFF# Deep',
      'huge.md': 'x'.repeat(MAX_BYTES + 1),
      'latin1.md': Buffer.from('café', 'latin1'),
      'picture.png': 'not Markdown',
      '.git/hidden.md': 'hidden',
      'node_modules/other/readme.md': 'not ours',
    }),
  );
  await folder.scan();
  expect([...(await folder.scan())]).toMatchObject([['a/b/deep.MD', { text: '# Deep' }]]);
  expect(warnings).toEqual([
    expect.stringMatching(/huge\.md.*larger than 2 MB/),
    expect.stringMatching(/latin1\.md.*utf-8/),
  ]);
});

test('follows links, but not in circles', async () => {
  const top = folderOf({ 'docs/a/one.md': 'One', 'shared/two.md': 'Two', 'private.md': 'Private' });
  const links = {
    'docs/a/loop': '..',
    'docs/up': '..',
    'docs/shared': '../shared',
    'shared/back': '../docs',
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(top, path));
  symlinkSync('self.md', join(top, 'docs/self.md'));
  const { folder, warnings } = open(join(top, 'docs'));
  expect([...(await folder.scan()).keys()]).toEqual(['a/one.md', 'shared/two.md']);
  expect(warnings).toEqual([expect.stringContaining('self.md')]);
});

test.each(['\n', '\r\n'])('cuts at headings, without front matter or markup (%j)', (newline) => {
  const text =
    '---\ntitle: Hidden\n---\n# Shop\nSee [the\nlist](x).\n\nHours\n-----\n```sh\n# not a heading\n```\n';
  expect(passagesOf('a.md', text.replaceAll('\n', newline))).toEqual([
    { document: 'a.md', heading: 'Shop', line: 4, blocks: [{ kind: 'prose', text: 'See the list.' }] },
    {
      document: 'a.md',
      heading: 'Shop › Hours',
      line: 9,
      blocks: [{ kind: 'code', text: '# not a heading' }],
    },
  ]);
});

test.each([
  ['a rule at the top', '---\nOpen daily.\n\n---\nClosed in May.', ['Open daily.\nClosed in May.']],
  ['a table', '| Day | Hours |\n|-|-|\n| Monday | 9 to 5 |', ['Day · Hours\nMonday · 9 to 5']],
  ['only a heading', '# Closed in May', ['Closed in May']],
  ['an empty file', '', []],
])('keeps the text of %s', (_, text, expected) => {
  expect(passagesOf('a.md', text).map(textOf)).toEqual(expected);
});

test.each(['word ', '😀'])('cuts one long paragraph of %j, and loses none of it', (unit) => {
  const texts = passagesOf('a.md', unit.repeat(5000)).map(textOf);
  expect(Math.max(...texts.map((text) => [...text].length))).toBeLessThanOrEqual(900);
  expect(texts.join(' ').split(unit.trim())).toHaveLength(5001);
});
