import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { manualClock } from '@ragtier/core/testing';
import { createCache } from '@ragtier/node';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectTo, rawText, temporaryPath } from './support/sqlite.js';

/** Set `RAGTIER_FLIPS` for a longer search. */
const FLIPS = Number(process.env.RAGTIER_FLIPS ?? 60);

const answer = (query: string, edition = 'first') => [
  { id: query, text: `${edition} text on ${query}. `.repeat(40) },
];

function openCache(path: string, edition?: string, name = 'kb') {
  const cache = createCache({ name, sqlite: { path }, strategy: 'active', indexLag: 0 });
  cache.on('error', () => {});
  onTestFinished(() => cache.close());
  const search = cache.retriever('faq', async (query: string) => answer(query, edition), {
    documents: (hits) => hits.map((hit) => hit.id),
  });
  return { cache, search };
}

async function filledFile(...queries: string[]) {
  const path = temporaryPath();
  const { cache, search } = openCache(path);
  for (const query of queries) await search(query);
  await cache.close();
  return path;
}

it('answers from SQLite after a restart', async () => {
  const { search } = openCache(await filledFile('cats'), 'second');
  expect(await search.lookup('cats')).toMatchObject({ source: 'sqlite', value: answer('cats') });
});

it('leaves no removed or cleared text in the file or its WAL once flushed', async () => {
  const path = await filledFile('cats', 'dogs');
  const { cache, search } = openCache(path);
  await search('mice');
  await cache.flush();
  const onDisk = () => ['cats', 'dogs', 'mice'].filter((pet) => rawText(path).includes(`text on ${pet}`));
  expect(onDisk()).toEqual(['cats', 'dogs', 'mice']);
  await cache.documents.removed(['cats', 'mice']);
  await cache.flush();
  expect(onDisk()).toEqual(['dogs']);
  await cache.clear();
  await cache.flush();
  expect(onDisk()).toEqual([]);
});

it('takes a flipped byte in a value for a miss', async () => {
  const path = await filledFile('cats');
  const bytes = readFileSync(path);
  bytes[bytes.indexOf('text on cats')] ^= 1;
  writeFileSync(path, bytes);
  expect(await openCache(path).search.lookup('cats')).toMatchObject({
    source: 'origin',
    value: answer('cats'),
  });
});

it(
  'gives no wrong or overtaken value, wherever a byte is flipped',
  async () => {
    const path = await filledFile('cats', 'dogs');
    // The change is logged, but its erasure is undone: only the log keeps the old entry from being served.
    connectTo(path).exec('CREATE TABLE saved AS SELECT * FROM entries').close();
    const changer = openCache(path).cache;
    await changer.documents.updated('dogs');
    await changer.close();
    connectTo(path).exec('INSERT OR IGNORE INTO entries SELECT * FROM saved; DROP TABLE saved').close();

    const sound = readFileSync(path);
    const used = [...sound.keys()].filter((offset) => sound[offset] !== 0);
    const { random } = manualClock();
    for (let round = 0; round < FLIPS; round++) {
      const offset = used[Math.floor(random() * used.length)];
      const copy = temporaryPath();
      writeFileSync(copy, sound.with(offset, sound[offset] ^ (1 << (round % 8))));
      const { cache, search } = openCache(copy, 'second');
      expect([answer('cats'), answer('cats', 'second')], `byte ${offset}`).toContainEqual(
        await search('cats'),
      );
      expect(await search('dogs'), `byte ${offset}`).toEqual(answer('dogs', 'second'));
      await cache.close();
    }
  },
  FLIPS * 500,
);

it.each<[string, (path: string) => void]>([
  ['corrupt', (path) => writeFileSync(path, 'garbage'.repeat(5000))],
  ['deleted', (path) => rmSync(path)],
])('recovers from a %s file, and stores in it again', async (_, damage) => {
  const path = await filledFile('cats');
  damage(path);
  const { cache, search } = openCache(path, 'second');
  expect(await search('cats')).toEqual(answer('cats', 'second'));
  await cache.close();
  expect(await openCache(path).search.lookup('cats')).toMatchObject({ source: 'sqlite' });
});

it('reads through a locked file, and logs a refused change once it is free', async () => {
  const path = await filledFile('cats');
  const { cache, search } = openCache(path, 'second');
  await search('cats');
  const other = connectTo(path).exec('BEGIN IMMEDIATE');
  const change = expect(cache.documents.updated('cats')).rejects.toMatchObject({ code: 'CHANGE_NOT_LOGGED' });
  expect(await search('cats')).toEqual(answer('cats', 'second'));
  await change;
  other.exec('COMMIT');
  const count = other.prepare('SELECT count(*) FROM changes').pluck();
  await vi.waitFor(() => expect(count.get()).toBeGreaterThan(0), 20_000);
});

it('works on memory beside a file that is not its own', async () => {
  const path = temporaryPath();
  writeFileSync(path, 'Dear diary');
  const { cache, search } = openCache(path);
  await search('cats');
  await cache.documents.updated('dogs');
  expect(await search.lookup('cats')).toMatchObject({ source: 'memory' });
  await cache.close();
  expect(readFileSync(path, 'utf8')).toBe('Dear diary');
});

it('refuses a path that another name uses', async () => {
  const { search } = openCache(await filledFile('cats'), 'first', 'other');
  await expect(search('cats')).rejects.toThrow(/Give each cache its own sqlite\.path/);
});
