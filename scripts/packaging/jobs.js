// The main job, as an installed application does it.
import assert from 'node:assert/strict';

/** @typedef {import('./project.js').Project} Project */

/**
 * @param {Project} project
 * @param {string} [shared] The tier that answers after a restart.
 */
export function runInNode(project, shared = 'sqlite') {
  assert.equal(project.run('node', 'node.js', 'read', 'read'), 'origin memory');
  assert.equal(project.run('node', 'node.js', 'read', 'update', 'read'), `${shared} origin`);
}

/**
 * Follows `runInNode`, whose file it works on.
 * @param {Project} project
 */
export function runCommand(project) {
  project.run('node_modules/.bin/ragtier', 'invalidate', '--updated', 'a', '--name', 'kb');
  assert.equal(project.run('node', 'node.js', 'read'), 'origin');
}

/**
 * @typedef {object} Page What Playwright's and Puppeteer's pages have in common.
 * @property {(url: string) => Promise<unknown>} goto
 * @property {(code: string) => Promise<unknown>} evaluate
 * @property {(event: 'pageerror', listener: (error: unknown) => void) => unknown} on
 */

/**
 * Visits the site twice, then closes it.
 * @param {Page} page
 * @param {import('./bundlers.js').Site} site
 * @param {{ hook?: boolean }} [options]
 */
export async function runInBrowser(page, site, { hook = false } = {}) {
  /** @type {unknown[]} */
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  const url = site.resolvedUrls?.local[0] ?? '';
  /**
   * @param {string} code
   * @param {unknown} expected
   */
  async function expect(code, expected) {
    const answer = await page.evaluate(code).catch(String);
    assert.deepEqual({ code, answer, errors }, { code, answer: expected, errors: [] });
  }
  try {
    await page.goto(url);
    await expect('app.read()', 'origin');
    await expect('app.read()', 'memory');
    await page.goto(`${url}?again`);
    await expect('app.read()', 'indexedDB');
    await expect("app.cache.documents.updated('a').then(app.read)", 'origin');
    await expect('app.readFromWorker()', 'sqlJs');
    if (hook) await expect('app.render()', 'hooks');
  } finally {
    await site.close();
  }
}
