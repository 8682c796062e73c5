import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { hasRedis, startRedis } from '../../test/support/redis-server.js';
import { isModelInstalled } from '../chat/server/model.js';
import { folderOf, PATIENCE, run, SHOP, start } from './support.js';

vi.setConfig({ testTimeout: 120_000 });

test('answers from the origin, then memory, and from SQLite after Ctrl-C', async () => {
  const env = { STATE_DIR: folderOf() };
  const first = await start([], env);
  expect([first.sources('first'), first.sources('again')]).toEqual([['origin'], ['memory']]);
  expect(first.output()).toContain('Reference/Logging.md');
  expect(await first.stop()).toBe(0);
  expect((await start([], env)).sources('first')).toEqual(['sqlite']);
});

test.skipIf(!hasRedis)('uses Redis if REDIS_URL is set, and says so if it is down', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const docs = folderOf(SHOP);
  const env = { STATE_DIR: folderOf(), REDIS_URL: redis.url };
  await (await start([docs], env)).stop();
  expect((await start([docs], env)).sources('first')).toEqual(['redis']);
  await redis.kill();
  const without = run([docs], env);
  expect(await without.exited).toBe(1);
  expect(without.output()).toMatch(/Trouble with redis/);
});

test('gives no old answer after changes made while it was stopped, or for another folder', async () => {
  const docs = folderOf(SHOP);
  const env = { STATE_DIR: folderOf() };
  async function answers(folder: string) {
    const server = await start([folder], env);
    const found = await Promise.all(['refunds', 'parcels', 'vouchers'].map(server.ask));
    await server.stop();
    return found.map(({ text }) => text);
  }
  expect(await answers(docs)).toEqual(['Refunds take 14 days.', 'Parcels travel by train.', undefined]);
  writeFileSync(join(docs, 'refunds.md'), '# Refunds\n\nRefunds take 30 days.\n');
  writeFileSync(join(docs, 'vouchers.md'), 'Vouchers last a year.');
  rmSync(join(docs, 'guides'), { recursive: true });
  expect(await answers(docs)).toEqual(['Refunds take 30 days.', undefined, 'Vouchers last a year.']);
  expect(await answers(folderOf({ 'refunds.md': 'No refunds.' }))).toEqual([
    'No refunds.',
    undefined,
    undefined,
  ]);
});

test('a removal reorders keyword answers that did not cite the document', async () => {
  const filler = Object.fromEntries(
    [1, 2, 3].map((n) => [`plum-${n}.md`, 'Plums, and many other words too.']),
  );
  const docs = folderOf({
    'a.md': 'Plums.',
    'b.md': 'Pears.',
    'c.md': 'Pears.',
    'd.md': 'Pears.',
    ...filler,
  });
  const server = await start([docs]);
  const best = async () => (await server.ask('plums pears')).text;
  expect(await best()).toBe('Pears.');
  for (const name of Object.keys(filler)) rmSync(join(docs, name));
  await expect.poll(best, PATIENCE).toBe('Plums.');
});

test('gives no old answer when it was killed after an edit that is then undone', async () => {
  const docs = folderOf(SHOP);
  const env = { STATE_DIR: folderOf() };
  const first = await start([docs], env);
  writeFileSync(join(docs, 'refunds.md'), 'Refunds take 3 days.');
  await expect
    .poll(() => first.ask('refunds'), PATIENCE)
    .toEqual({ source: 'memory', text: 'Refunds take 3 days.' });
  await first.stop('SIGKILL');
  writeFileSync(join(docs, 'refunds.md'), SHOP['refunds.md']);
  expect((await (await start([docs], env)).ask('refunds')).text).toBe('Refunds take 14 days.');
});

test('two servers on one folder share edits, and leave the usual port to whoever has it', async () => {
  const docs = folderOf(SHOP);
  const env = { STATE_DIR: folderOf(), PORT: '' };
  const [one, two] = [await start([docs], env), await start([docs], env)];
  expect(two.port).not.toBe(one.port);
  await one.call('document', { id: 'vouchers.md' }, 'PUT', { text: 'Vouchers last a year.' });
  for (const server of [two, one]) {
    await expect
      .poll(async () => (await server.ask('vouchers')).text, PATIENCE)
      .toBe('Vouchers last a year.');
  }
  const third = run([docs], { PORT: two.port });
  expect(await third.exited).toBe(1);
  expect(third.output()).toContain(`Port ${two.port} is taken`);
});

test.each([
  [['missing'], /^There is no folder .*missing\.\n$/],
  [['empty'], /^Found no Markdown files .*empty\.\n$/],
  [['a.md'], /a\.md is a file/],
  [['--fast'], /Unknown option '--fast'/],
])('explains why it cannot start on %j, from where the user ran it', async (args, message) => {
  const server = run(args, { INIT_CWD: folderOf({ 'a.md': 'A', 'empty/notes.txt': 'Not Markdown' }) });
  expect(await server.exited).toBe(1);
  expect(server.output()).toMatch(message);
});

test("edits last, touch none of the user's files, and give way to a later edit on disk", async () => {
  const docs = folderOf(SHOP);
  const env = { STATE_DIR: folderOf() };
  const first = await start([docs], env);
  const opened = async (id: string) => ({
    id,
    version: (await (await first.call('document', { id })).json()).version,
  });
  const put = async (query: Record<string, string>, text: string) =>
    (await first.call('document', query, 'PUT', { text })).status;

  const refunds = await opened('refunds.md');
  expect(await put(refunds, 'Refunds take 3 days.')).toBe(200);
  expect(await put(refunds, 'From a tab that missed that edit')).toBe(409);
  expect(await put({ id: 'refunds.md' }, 'Added under a name in use')).toBe(409);
  for (const id of ['../out.md', '/out.md', 'a\\b.md', 'script.js'])
    expect(await put({ id }, 'Text')).toBe(400);
  await first.call('document', await opened('guides/shipping.md'), 'DELETE');
  await first.stop();

  expect(readdirSync(docs)).toEqual(['guides', 'refunds.md']);
  for (const [id, text] of Object.entries(SHOP)) expect(readFileSync(join(docs, id), 'utf8')).toBe(text);
  const second = await start([docs], env);
  expect((await second.ask('refunds')).text).toBe('Refunds take 3 days.');
  expect((await second.ask('parcels')).text).toBeUndefined();
  writeFileSync(join(docs, 'refunds.md'), 'Refunds take 7 days.');
  await expect.poll(async () => (await second.ask('refunds')).text, PATIENCE).toBe('Refunds take 7 days.');
  writeFileSync(join(docs, 'refunds.md'), SHOP['refunds.md']);
  await expect.poll(async () => (await second.ask('refunds')).text, PATIENCE).toBe('Refunds take 14 days.');
});

test('refuses requests from other sites', async () => {
  const { url, port } = await start([folderOf(SHOP)]);
  const status = (headers: Record<string, string>) =>
    new Promise((resolve, reject) => {
      request(`${url}/api/edit?id=refunds.md`, { method: 'DELETE', headers }, (response) =>
        resolve(response.resume().statusCode),
      )
        .on('error', reject)
        .end();
    });
  expect(await status({ origin: url })).toBe(200);
  expect(await status({ origin: 'https://other.example' })).toBe(403);
  expect(await status({ origin: 'null' })).toBe(403);
  expect(await status({ host: `other.example:${port}`, origin: `http://other.example:${port}` })).toBe(403);
});

// The model is not in the ordinary install: `npm start -- --dense` adds it, and so does this test in CI.
test.runIf(isModelInstalled() || process.env.CI === 'true')(
  '--dense finds by meaning, embeds once, and keeps what a change cannot reach',
  async () => {
    const docs = folderOf({
      ...SHOP,
      'returns.md': 'Send an item back within a month to be repaid.',
      'payment.md': 'We take cash and credit cards.',
    });
    const env = { STATE_DIR: folderOf() };
    const question = 'When will I get my money back?';
    const first = await start([docs, '--dense'], env);
    expect(first.output()).toContain('4/4');
    expect((await first.ask('railway delivery')).text).toBe('Parcels travel by train.');
    expect((await first.ask(question)).source).toBe('origin');
    await first.call('document', { id: 'birds.md' }, 'PUT', {
      text: 'Penguins huddle in the Antarctic winter.',
    });
    expect((await first.ask(question)).source).toBe('memory');
    await first.call('document', { id: 'money.md' }, 'PUT', {
      text: 'You will get your money back on Friday.',
    });
    expect(await first.ask(question)).toEqual({
      source: 'origin',
      text: 'You will get your money back on Friday.',
    });
    await first.stop();

    const second = await start([docs, '--dense'], env);
    const { retrievers } = await (await second.call('stats')).json();
    expect(retrievers.embeddings.hitsByTier.sqlite).toBeGreaterThanOrEqual(6);
    expect((await second.ask(question)).source).toBe('sqlite');
  },
);
