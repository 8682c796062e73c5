import { setTimeout as sleep } from 'node:timers/promises';
import { memoryChangeLog } from '@ragtier/node';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { type FeedServer, feedServer } from '../support/feed-server.js';
import { useTabs } from '../support/tab-cache.js';
import { hasChromium } from '../support/tabs.js';

const PATIENT = { timeout: 20_000 };
/** No poll comes in time to hide a stream that does not work. */
const FEED = { feed: '/api/feed', maxChangeLag: '1h' };
const STRICT = { ...FEED, maxChangeLag: 1500 };

describe.runIf(hasChromium)('the feed in real tabs', () => {
  let server: FeedServer;
  const { open, site } = useTabs({ api: (request, response) => server.handle(request, response) });
  type Tab = Awaited<ReturnType<typeof open>>;
  beforeEach(() => {
    server = feedServer();
  });
  afterEach(() => server.cache.close());

  const streams = (count: number) => expect.poll(() => server.streams.size, PATIENT).toBe(count);
  const sourceOf = async (tab: Tab, query: string) => (await tab.ask(query)).source;
  const holds = (tab: Tab, query: string) => tab.run(async (query) => !!(await search.peek(query)), query);
  const drops = (tab: Tab, query: string) => expect.poll(() => holds(tab, query), PATIENT).toBe(false);

  async function openWithResults(options = {}, tabOptions = {}) {
    const tab = await open('A', { ...FEED, ...options }, tabOptions);
    for (const query of ['q', 'other']) await tab.ask(query);
    return tab;
  }

  it("keeps a first visit's results through a reload, for their whole life", async () => {
    const tab = await openWithResults();
    await tab.reload();
    const { source, expiresAt } = await tab.run(() => search.lookup('q'));
    expect(source).toBe('indexedDB');
    expect(expiresAt).toBeGreaterThan(Date.now() + 30 * 60_000);
    expect(tab.warnings).toEqual([]);
  });

  it('keeps a value that is set before the first read', async () => {
    const tab = await open('A', FEED);
    await tab.run(() => cache.set('draft', 'text').then(cache.flush));
    await tab.reload();
    expect(await tab.run(() => cache.get('draft'))).toBe('text');
  });

  it('ten tabs share one connection, and all follow a change', { timeout: 90_000 }, async () => {
    const tabs = [await openWithResults()];
    while (tabs.length < 10) tabs.push(await open('B', FEED));
    for (const tab of tabs) expect((await tab.ask('q')).value).toBe('q from A');
    await sleep(500);
    await streams(1);
    await server.cache.documents.updated('q', { scope: 'acme' });
    for (const tab of tabs) {
      await drops(tab, 'q');
      expect(await holds(tab, 'other')).toBe(true);
    }
    await streams(1);
  });

  it('catches up on what it missed before the first read after a reload', async () => {
    const tab = await openWithResults();
    await tab.run(() => cache.close());
    await server.cache.documents.removed('q');
    await tab.reload();
    expect([await sourceOf(tab, 'q'), await sourceOf(tab, 'other')]).toEqual(['origin', 'indexedDB']);
  });

  it('expires what it loads while the server may lag, when that window ends', async () => {
    // What a server finds in the log when it starts is of unknown age, and would put every result in a window.
    await server.cache.flush();
    await server.cache.documents.updated('q');
    const tab = await openWithResults();
    const lifeOf = (query: string) =>
      tab.run(async (query) => (await search.lookup(query)).expiresAt - Date.now(), query);
    expect(await lifeOf('q')).toBeLessThanOrEqual(30_000);
    expect(await lifeOf('other')).toBeGreaterThan(30 * 60_000);
  });

  it("drops everything on the server's clear, and again when its window ends", async () => {
    const tab = await openWithResults();
    await server.cache.clear({ scope: 'acme' });
    await drops(tab, 'q');
    const { expiresAt } = await tab.run(() => search.lookup('q'));
    expect(expiresAt).toBeLessThanOrEqual(Date.now() + 30_000);
  });

  it("another scope's changes drop only what cites their documents", async () => {
    const tab = await openWithResults();
    await server.cache.clear({ scope: 'rival' });
    await server.cache.documents.added('new', { scope: 'rival' });
    await server.cache.documents.updated('q', { scope: 'rival' });
    await drops(tab, 'q');
    expect(await holds(tab, 'other')).toBe(true);
  });

  const failures = {
    'is down': () => server.switchTo('down'),
    'is silent': () => server.switchTo('silent'),
    'refuses it': () => {
      server.grant = false;
      server.switchTo('up');
    },
    'is cut off from its log': () => {
      server.isCutFromLog = true;
    },
  };
  it.each(Object.entries(failures))('stops serving when the server %s, and then resumes', async (_, fail) => {
    const tab = await openWithResults(STRICT);
    await streams(1);
    fail();
    await sleep(STRICT.maxChangeLag);
    expect(await holds(tab, 'other')).toBe(false);
    await tab.reload();
    expect(await holds(tab, 'other')).toBe(false);

    const elsewhere = feedServer({}, {}, server.log);
    await elsewhere.cache.documents.updated('q');
    await server.cache.close();
    server = elsewhere;
    await expect.poll(() => holds(tab, 'other'), PATIENT).toBe(true);
    expect(await holds(tab, 'q')).toBe(false);
  });

  it('serves stored results through a reload in a short outage', async () => {
    const tab = await openWithResults();
    server.switchTo('silent');
    await tab.reload();
    expect(await sourceOf(tab, 'q')).toBe('indexedDB');
  });

  it('keeps its bound, and its hits, behind a proxy that holds streams back', async () => {
    server.switchTo('buffering');
    const tab = await openWithResults(STRICT);
    await server.cache.documents.updated('q');
    await sleep(STRICT.maxChangeLag);
    expect(await holds(tab, 'q')).toBe(false);
    await expect.poll(() => holds(tab, 'other'), PATIENT).toBe(true);
  });

  const breaks = {
    'a gap': async () => {
      for (let i = 0; i < 20; i++) await server.cache.delete(`key ${i}`);
    },
    'another epoch': async () => {
      await server.cache.close();
      server = feedServer();
    },
    'another scope': async () => {
      server.grant = { scope: 'rival' };
    },
  };
  it.each(Object.entries(breaks))('starts afresh after %s', async (_, happen) => {
    await server.cache.close();
    server = feedServer({}, {}, memoryChangeLog({ records: 5, bytes: 2 ** 20 }));
    const tab = await openWithResults();
    await tab.run(() => cache.close());
    await happen();
    await tab.reload();
    expect(await sourceOf(tab, 'q')).toBe('origin');
    await tab.reload();
    expect(await sourceOf(tab, 'q')).toBe('indexedDB');
  });

  it("follows the new user's scope after clear()", async () => {
    const tab = await openWithResults();
    await streams(1);
    server.grant = { scope: 'rival' };
    await tab.run(() => cache.clear());
    await tab.ask('q');
    expect(await holds(tab, 'q')).toBe(true);
    await server.cache.documents.added('new', { scope: 'rival' });
    await drops(tab, 'q');
  });

  it("uses the application's own fetch, and refuses a wrong option at once", async () => {
    const tab = await site().openTab();
    const [urls, errors] = await tab.run(async () => {
      const urls = [];
      const own = (url, init) => urls.push(new URL(url).searchParams.get('team')) && fetch(url, init);
      await ragtier.createCache({ name: 'own', feed: { url: '/api/feed?team=7', fetch: own } }).get('key');
      const errors = ['', {}, { url: '/', fetch: 1 }, 'http://'].map((feed) => {
        try {
          return ragtier.createCache({ name: 'wrong', feed });
        } catch (error) {
          return error.code;
        }
      });
      return [urls, errors];
    });
    expect(urls[0]).toBe('7');
    expect(errors).toEqual(Array(4).fill('BAD_ARGUMENT'));
  });

  it.each([false, '/api/old-feed'])('drops what was stored under feed: %s', async (feed) => {
    await (await openWithResults({ feed })).page.close();
    expect((await (await open('B', FEED)).ask('q')).value).toBe('q from B');
  });

  it.each(['frozen', 'closed', 'paused'])('replaces a leader that is %s', async (fate) => {
    const leader = await openWithResults();
    await streams(1);
    const [first] = server.streams;
    const other = await open('B', FEED);
    expect(await holds(other, 'q')).toBe(true);
    if (fate === 'frozen') await leader.freeze();
    else if (fate === 'closed') await leader.page.close();
    else {
      await leader.devtools.send('Debugger.enable');
      await leader.devtools.send('Debugger.pause');
    }
    await expect.poll(() => [...server.streams].some((stream) => stream !== first), PATIENT).toBe(true);
    await server.cache.documents.updated('q');
    await drops(other, 'q');
    if (fate === 'closed') return;
    await (fate === 'frozen' ? leader.thaw() : leader.devtools.send('Debugger.disable'));
    await drops(leader, 'q');
    await streams(1);
  });

  it('comes back from the back/forward cache, and catches up first', async () => {
    const tab = await openWithResults();
    await streams(1);
    await tab.page.goto(`${site().origin}/?away`);
    await streams(0);
    await server.cache.documents.updated('q');
    await tab.run(() => history.back());
    // Playwright loses track of a restored page. Only that page has a cache, as a reload would not make one.
    const expression = `Promise.all(['q', 'other'].map(async (query) => !!(await search.peek(query))))`;
    await streams(1);
    const { result } = await tab.devtools.send('Runtime.evaluate', {
      expression,
      awaitPromise: true,
      returnByValue: true,
    });
    expect(result.value).toEqual([false, true]);
  });

  const without = {
    'Web Locks': [{}, { before: () => void Reflect.deleteProperty(Navigator.prototype, 'locks') }],
    'IndexedDB, by choice': [{ indexedDB: false }, {}],
    'IndexedDB, by force': [
      {},
      { before: () => void Object.defineProperty(window, 'indexedDB', { value: null }) },
    ],
  };
  it.each(Object.entries(without))('tabs share a connection without %s', async (_, [options, tabOptions]) => {
    const tabs = [await openWithResults(options, tabOptions), await openWithResults(options, tabOptions)];
    await sleep(500);
    await streams(1);
    for (const tab of tabs) expect(await holds(tab, 'q')).toBe(true);
    await server.cache.documents.updated('q');
    for (const tab of tabs) {
      await drops(tab, 'q');
      expect(await holds(tab, 'other')).toBe(true);
    }
  });

  it('with maxChangeLag 0, confirms each read with the server', async () => {
    server.switchTo('buffering');
    const tab = await openWithResults({ maxChangeLag: 0 });
    await expect.poll(() => holds(tab, 'q'), PATIENT).toBe(true);
    await server.cache.documents.updated('q');
    expect(await holds(tab, 'q')).toBe(false);
    const before = server.requests;
    await sleep(1000);
    expect(server.requests - before).toBeLessThan(6);
    server.switchTo('down');
    expect(await holds(tab, 'other')).toBe(false);
  });

  it('with maxChangeLag Infinity, serves offline and follows on its return', async () => {
    const tab = await openWithResults({ maxChangeLag: Number.POSITIVE_INFINITY });
    server.switchTo('down');
    await server.cache.documents.updated('q');
    await tab.reload();
    expect(await sourceOf(tab, 'q')).toBe('indexedDB');
    server.switchTo('up');
    await drops(tab, 'q');
  });

  it('follows on after site data is cleared', async () => {
    const tab = await openWithResults();
    await streams(1);
    await site().clearData();
    await drops(tab, 'q');
    await tab.ask('q');
    await server.cache.documents.updated('q');
    await drops(tab, 'q');
  });
});
