import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createServer } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../../scripts/programs.js';
import { folderOf, hasChromium, launchChromium, PATIENCE } from './support.js';

test('the Node example prints what its comments say, on every run', { timeout: 60_000 }, async () => {
  const args = [createRequire(import.meta.url).resolve('tsx/cli'), join(root, 'examples/minimal-node.ts')];
  const cwd = folderOf();
  for (let run = 0; run < 2; run++) {
    expect(await promisify(execFile)(process.execPath, args, { cwd })).toEqual({
      stdout: 'origin: Refunds take 14 days.\nmemory: Refunds take 14 days.\norigin: Refunds take 3 days.\n',
      stderr: '',
    });
  }
});

test.skipIf(!hasChromium)('the browser example answers from each tier', { timeout: 90_000 }, async () => {
  const vite = await createServer({
    root: join(root, 'examples/minimal-browser'),
    cacheDir: folderOf(),
    logLevel: 'error',
    server: { host: '127.0.0.1', port: 0 },
  });
  onTestFinished(() => vite.close());
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto((await vite.listen()).resolvedUrls?.local[0] as string);

  async function expectAnswerFrom(source: string) {
    await page.getByRole('button').click();
    await expect.poll(() => page.textContent('output'), PATIENCE).toBe(`${source}: Refunds take 14 days.`);
  }
  await expectAnswerFrom('origin');
  await expectAnswerFrom('memory');
  await page.reload();
  await expectAnswerFrom('indexedDB');
});
