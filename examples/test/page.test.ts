import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, BrowserContextOptions, Page } from 'playwright';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { folderOf, hasChromium, launchChromium, PATIENCE, SHOP, start } from './support.js';

let browser: Browser;

async function openChat(files: Record<string, string> = SHOP, options?: BrowserContextOptions) {
  const docs = folderOf(files);
  const env = { STATE_DIR: folderOf() };
  const server = await start([docs], env);
  const context = await browser.newContext(options);
  const errors: Error[] = [];
  context.on('weberror', (event) => errors.push(event.error()));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  async function openTab() {
    const page = await context.newPage();
    await page.goto(server.url);
    await page.locator('#documents li').first().waitFor();
    return page;
  }
  const restart = (folder = docs) => start([folder], { ...env, PORT: server.port });
  return { docs, server, restart, openTab, page: await openTab() };
}

async function ask(page: Page, question: string) {
  await page.getByLabel('Question').fill(question);
  await page.keyboard.press('Enter');
  await page.locator('article:last-child .badge').waitFor();
}

const click = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).first().click();
const shown = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).last().textContent(), PATIENCE);
const answer = (page: Page) => shown(page, '.passages');

describe.skipIf(!hasChromium)('the chat page', { timeout: 120_000 }, () => {
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  test('shows the origin, then memory, and IndexedDB after a reload', async () => {
    const { page } = await openChat();
    await ask(page, 'How long do refunds take?');
    await shown(page, '.badge').toMatch(/^Origin · [\d.]+ ms$/);
    await shown(page, 'cite').toBe('refunds.md');
    await ask(page, 'How long do refunds take?');
    await shown(page, '.badge').toContain('Browser memory');
    await shown(page, '#saved').toBe('3'); // The terminal's two repeats, and this one.
    await shown(page, '#browser-tiers .indexedDB').toContain('1 written');
    await page.reload();
    await shown(page, 'article:first-child .badge').toContain('Browser IndexedDB');
    await answer(page).toContain('14 days');
  });

  test('moves answers down to sql.js when memory is full', async () => {
    const { page } = await openChat();
    for (let n = 0; n < 8; n++) await ask(page, `refunds ${n}`);
    await shown(page, '#browser-tiers .sqlJs').toMatch(/[1-9] written/);
  });

  test('an edit, a removal, an undo and an addition change the answers in two tabs', async () => {
    const { page, openTab } = await openChat();
    const tabs = [page, await openTab()];
    const expectInBoth = (text: string) => Promise.all(tabs.map((tab) => answer(tab).toContain(text)));
    for (const tab of tabs) await ask(tab, 'refunds');

    await click(page, 'refunds.md');
    await page.getByLabel('Markdown').fill('Refunds take 3 days.');
    await click(page, 'Save');
    await expectInBoth('3 days');

    await click(page, 'refunds.md');
    await click(page, 'Remove');
    await expectInBoth('No document matches');

    await click(page, 'Add');
    await page.getByLabel('Name').fill('policy.md');
    await page.getByLabel('Markdown').fill('Refunds are instant.');
    await click(page, 'Save');
    await expectInBoth('instant');

    await click(page, 'Undo: refunds.md removed');
    await expectInBoth('14 days');
  });

  test('follows a file on disk with no reload, also across a restart of the server', async () => {
    const { page, docs, server, restart } = await openChat();
    await ask(page, 'refunds');
    writeFileSync(join(docs, 'refunds.md'), 'Refunds take 3 days.');
    await answer(page).toContain('3 days');

    await server.stop();
    await page.getByText('not reachable').waitFor();
    writeFileSync(join(docs, 'refunds.md'), 'Refunds take 5 days.');
    await restart();
    await answer(page).toContain('5 days');
  });

  test('an open page follows the server to another folder', async () => {
    const { page, server, restart } = await openChat();
    await ask(page, 'refunds');
    await server.stop();
    await restart(folderOf({ 'other.md': 'No refunds.' }));
    await shown(page, '#documents').toBe('other.md');
    await page.getByRole('button', { name: 'No refunds' }).waitFor();
    await ask(page, 'refunds');
    await answer(page).toContain('No refunds.');
  });

  test('a citation opens its document at the passage', async () => {
    const { page } = await openChat({
      'long.md': `${'Filler.\r\n\r\n'.repeat(300)}# Refunds\r\nIn 14 days.`,
    });
    await ask(page, 'refunds');
    await click(page, 'long.md');
    await page.getByRole('dialog').waitFor();
    const { rest, scrollTop } = await page
      .getByLabel('Markdown')
      .evaluate(({ value, selectionStart, scrollTop }: HTMLTextAreaElement) => ({
        rest: value.slice(selectionStart),
        scrollTop,
      }));
    expect(rest).toBe('In 14 days.');
    expect(scrollTop).toBeGreaterThan(1000);
  });

  test('a page that was closed during a change never shows the old answer', async () => {
    const { page, docs, server, restart, openTab } = await openChat();
    await ask(page, 'refunds');
    await shown(page, '#browser-tiers .indexedDB').toContain('1 written');
    await page.close();
    await server.stop();
    writeFileSync(join(docs, 'refunds.md'), 'Refunds take 5 days.');
    await restart();
    const later = await openTab();
    await later.evaluate(() => {
      const turns = document.getElementById('turns') as HTMLElement;
      new MutationObserver(() => {
        document.title += turns.textContent;
      }).observe(turns, { subtree: true, childList: true });
    });
    await ask(later, 'refunds');
    await answer(later).toContain('5 days');
    expect(await later.title()).not.toContain('14 days');
  });

  test('shows HTML in a document, a heading, a name or a question as text', async () => {
    const html = '<img src=x onerror=alert(1)>';
    const { page } = await openChat({
      [`${html}.md`]: `# ${html}\n\nTags: <script>alert(1)</script> ${html}`,
    });
    await ask(page, `tags ${html}`);
    await shown(page, 'blockquote').toBe(`Tags: <script>alert(1)</script> ${html}`);
    await shown(page, 'summary').toContain(html);
    await shown(page, 'cite').toBe(`${html}.md`);
    expect(await page.locator('body img, body script').count()).toBe(0);
  });

  test('works by keyboard alone', async () => {
    const { page } = await openChat();
    async function tabTo(label: string) {
      const focused = () => page.evaluate(() => document.activeElement?.textContent);
      for (let presses = 0; presses < 20 && (await focused()) !== label; presses++)
        await page.keyboard.press('Tab');
      expect(await focused()).toBe(label);
    }
    await page.keyboard.type('refunds\n');
    await answer(page).toContain('14 days');
    await tabTo('refunds.md');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('ControlOrMeta+A');
    await page.keyboard.type('Refunds take 3 days.');
    await tabTo('Save');
    await page.keyboard.press('Enter');
    await answer(page).toContain('3 days');
    await expect.poll(() => page.evaluate(() => document.activeElement?.id), PATIENCE).toBe('question');
  });

  test('fits a phone, and follows dark mode', async () => {
    const long = 'x'.repeat(200);
    const files = { [`${long}.md`]: `# ${long}\n\n    refunds ${long}` };
    const { page } = await openChat(files, { viewport: { width: 320, height: 640 }, colorScheme: 'dark' });
    await ask(page, `refunds ${long}`);
    const overflow = (node: Element) => node.scrollWidth - node.clientWidth;
    for (const selector of ['html', '#turns'])
      expect(await page.locator(selector).evaluate(overflow)).toBe(0);
    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    expect(await background()).toBe('rgb(17, 20, 24)');
  });
});
