import { describe, expect, it } from 'vitest';
import { useTabs } from '../support/tab-cache.js';
import { hasChromium } from '../support/tabs.js';

const PATIENT = { timeout: 15_000 };
/** No heartbeat comes in time to hide a hint that was lost. */
const QUIET = { maxChangeLag: '1h' };

describe.runIf(hasChromium)('in real tabs', () => {
  const { open, site } = useTabs();

  it('a result outlives a reload', async () => {
    const tab = await open('A');
    expect(await tab.ask('q')).toEqual({ value: 'q from A', source: 'origin' });
    expect((await tab.ask('q')).source).toBe('memory');
    await tab.reload();
    expect(await tab.ask('q')).toEqual({ value: 'q from A', source: 'indexedDB' });
    expect(tab.warnings).toEqual([]);
  });

  it('a change made after a reload, before any read, holds through another reload', async () => {
    const tab = await open('A');
    for (const query of ['first', 'second', 'other']) await tab.ask(query);
    await tab.reload();
    await tab.run(() => cache.documents.updated(['first', 'second']));
    expect((await tab.ask('first')).source).toBe('origin');
    await tab.reload();
    expect((await tab.ask('second')).source).toBe('origin');
    expect((await tab.ask('other')).source).toBe('indexedDB');
  });

  it('a change reaches another tab, and spares what it does not touch', async () => {
    const [a, b] = [await open('A', QUIET), await open('B', QUIET)];
    for (const tab of [a, b]) for (const query of ['q', 'other']) await tab.ask(query);
    await a.run(() => cache.documents.removed('q'));
    await expect.poll(async () => (await b.ask('q')).value, PATIENT).toBe('q from B');
    expect((await b.ask('other')).value).toBe('other from A');
  });

  it('removed text is gone from IndexedDB once flushed', async () => {
    const tab = await open('A');
    for (const query of ['secret', 'public']) await tab.ask(query);
    const stored = await tab.run(async (name) => {
      await cache.documents.removed('secret');
      await cache.flush();
      const result = (request) =>
        new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
      const database = await result(indexedDB.open(name));
      const entries = await result(database.transaction('entries').objectStore('entries').getAll());
      return entries.map(({ bytes }) => new TextDecoder().decode(bytes)).join();
    }, tab.databaseName);
    expect(stored).toContain('public from A');
    expect(stored).not.toContain('secret');
  });

  it('a tab that misses the broadcast follows within maxChangeLag', async () => {
    const deaf = () => {
      Object.defineProperty(BroadcastChannel.prototype, 'onmessage', { set() {} });
    };
    const [a, b] = [await open('A'), await open('B', { maxChangeLag: 500 }, { before: deaf })];
    for (const tab of [a, b]) await tab.ask('q');
    await a.run(() => cache.documents.updated('q'));
    await b.page.waitForTimeout(500);
    expect((await b.ask('q')).value).toBe('q from B');
  });

  it('a tab that was frozen through a change never gives the old answer', async () => {
    const [a, b] = [await open('A', QUIET), await open('B', QUIET)];
    for (const tab of [a, b]) await tab.ask('q');
    await b.run(() => {
      app.onResume = new Promise((resolve) =>
        document.addEventListener('resume', () => resolve(search('q'))),
      );
    });
    await b.freeze();
    await a.run(() => cache.documents.updated('q'));
    await b.thaw();
    expect(await b.run(() => app.onResume)).toBe('q from B');
  });

  it('a page enters the back/forward cache, and is up to date when it comes back', async () => {
    const [a, b] = [await open('A', QUIET), await open('B', QUIET)];
    await a.ask('q');
    for (const query of ['q', 'loaded here']) await b.ask(query);
    await b.run(() => {
      app.onShow = new Promise((resolve) => addEventListener('pageshow', () => resolve(search('q'))));
    });
    await b.page.goto(`${site().origin}/?elsewhere`);
    await a.run(() => cache.documents.updated('q'));
    await b.run(() => history.back());
    // Playwright loses track of a restored page, so ask the browser itself.
    const answer = () =>
      b.devtools.send('Runtime.evaluate', { expression: 'globalThis.app?.onShow', awaitPromise: true });
    await expect.poll(async () => (await answer()).result.value, PATIENT).toBe('q from B');
  });
});
