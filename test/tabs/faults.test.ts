import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { useTabs } from '../support/tab-cache.js';
import { hasChromium } from '../support/tabs.js';

const PATIENT = { timeout: 20_000 };

describe.runIf(hasChromium)('when IndexedDB fails', () => {
  const { open, site } = useTabs();

  it('cleared site data is a fresh start, with no error', async () => {
    const tab = await open('A');
    await tab.ask('q');
    await site().clearData();
    await expect.poll(async () => (await tab.ask('q')).source, PATIENT).toBe('origin');
    await tab.reload();
    expect((await tab.ask('q')).source).toBe('indexedDB');
    expect(tab.warnings).toEqual([]);
  });

  it('reads go on while opening is blocked, and the tier is used once it is not', async () => {
    const [blocker, tab] = [await open('blocker'), await open('A')];
    // A deletion waits for the connection that ignores it, and every later open waits for the deletion.
    await blocker.run(async (name) => {
      const request = indexedDB.open(name);
      await new Promise((resolve) => request.addEventListener('success', resolve));
      app.connection = request.result;
      await new Promise((resolve) => indexedDB.deleteDatabase(name).addEventListener('blocked', resolve));
    }, tab.databaseName);
    expect(await tab.run(() => search('q'))).toBe('q from A');
    await expect.poll(() => tab.warnings.join(), PATIENT).toMatch(/indexedDB/);

    await blocker.run(() => app.connection.close());
    let round = 0;
    const shared = async () => {
      await tab.ask(`q${++round}`);
      return (await blocker.ask(`q${round}`)).source;
    };
    await expect.poll(shared, PATIENT).toBe('indexedDB');
  });

  it.each([
    ['absent', () => void Object.defineProperty(globalThis, 'indexedDB', { value: undefined })],
    [
      'forbidden',
      () => {
        IDBFactory.prototype.open = () => {
          throw new DOMException('Access is denied.', 'SecurityError');
        };
      },
    ],
  ])('where it is %s the cache says so once, and runs on memory', async (_, before) => {
    const tab = await open('A', {}, { before });
    await tab.ask('q');
    expect((await tab.ask('q')).source).toBe('memory');
    await tab.run(() => cache.documents.updated('q'));
    expect((await tab.ask('q')).source).toBe('origin');
    expect(tab.warnings).toEqual([expect.stringMatching(/IndexedDB/)]);
  });
});

describe.runIf(hasChromium)('when the browser loses the file of a large value', () => {
  const { open, site } = useTabs();

  function loseFiles() {
    const files = readdirSync(site().profile, { recursive: true, withFileTypes: true }).filter(
      (file) => file.isFile() && file.parentPath.includes('.indexeddb.blob'),
    );
    expect(files).not.toEqual([]);
    for (const file of files) rmSync(join(file.parentPath, file.name));
  }

  async function tabAfter(store: () => Promise<unknown>) {
    const tab = await open('A', { sqlJs: false });
    await tab.run(() => {
      // Random, since the browser compresses values.
      app.large = Array.from({ length: 10_000 }, () => crypto.randomUUID()).join();
    });
    await tab.run(store);
    await tab.run(() => cache.flush().then(() => cache.close()));
    await tab.reload();
    loseFiles();
    return tab;
  }

  it('the entry is a miss, and is stored again', async () => {
    const tab = await tabAfter(() => cache.set('large', app.large));
    await tab.run(() => cache.getOrLoad('large', () => 'again').then(() => cache.flush()));
    await tab.reload();
    expect(await tab.run(() => cache.get('large'))).toBe('again');
    expect(tab.warnings).toEqual([]);
  });

  it('the entry can still be erased', async () => {
    const tab = await tabAfter(() => cache.set('large', app.large));
    await tab.run(() => cache.delete('large').then(() => cache.flush()));
    const left = await tab.run(async (name) => {
      const result = (request) =>
        new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
      const database = await result(indexedDB.open(name));
      return result(database.transaction('entries').objectStore('entries').count());
    }, tab.databaseName);
    expect([left, tab.warnings]).toEqual([0, []]);
  });

  it('the log starts afresh', async () => {
    const tab = await tabAfter(() => cache.documents.removed(app.large.split(',')));
    await tab.ask('q');
    await tab.reload();
    expect((await tab.ask('q')).source).toBe('indexedDB');
    expect(tab.warnings).toEqual([]);
  });
});

describe.runIf(hasChromium)('over the quota', () => {
  const { open, site } = useTabs();

  it('callers get their values, and a change still holds after a reload', async () => {
    await site().setQuota(2 ** 20);
    const tab = await open('A', { sqlJs: false });
    await tab.ask('q');
    const lengths = await tab.run(async () => {
      const lengths = [];
      for (let n = 0; n < 60; n++) {
        const load = () => crypto.getRandomValues(new Uint8Array(60_000));
        lengths.push((await cache.getOrLoad(`key-${n}`, load)).length);
        await cache.flush();
      }
      return lengths;
    });
    expect(lengths).toEqual(Array(60).fill(60_000));
    expect(tab.warnings.join()).toMatch(/quota/i);

    const outcome = await tab.run(() => cache.documents.removed('q').catch((error) => error.code));
    expect([undefined, 'CHANGE_NOT_LOGGED']).toContain(outcome);
    await tab.reload();
    expect(await tab.run(async () => (await search.lookup('q')).source)).toBe('origin');
  });
});

describe.runIf(hasChromium)('the worker', () => {
  const { open } = useTabs();
  const STRICT = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";
  const sourceOf = (tab) => tab.run(async () => (await search.lookup('q')).source);

  /** The tier answers from the page until its worker runs, and keeps only 2 MB there. */
  async function expectWorkerHit(tab) {
    const largeHit = () =>
      tab.run(async () => {
        await cache.set('large', 'x'.repeat(3 * 2 ** 20));
        await cache.flush();
        return (await cache.get('large'))?.length;
      });
    await expect.poll(largeHit, PATIENT).toBe(3 * 2 ** 20);
    await tab.ask('q');
    expect(await sourceOf(tab)).toBe('sqlJs');
    expect(tab.warnings).toEqual([]);
  }

  it('runs with no configuration', async () => {
    await expectWorkerHit(await open('A', { memory: false, indexedDB: false }));
  });

  it('runs from a file under a strict Content-Security-Policy', async () => {
    const options = { memory: false, indexedDB: false, sqlJs: { workerUrl: '/worker.js' } };
    await expectWorkerHit(await open('A', options, { csp: STRICT }));
  });

  it('is not even fetched until memory overflows', async () => {
    const tab = await open('A', { memory: { maxEntries: 10 } });
    const fetched = [];
    tab.page.on('request', (request) => fetched.push(request.url()));
    await tab.ask('q');
    expect(fetched).toEqual([]);
    for (let n = 0; n < 20; n++) await tab.ask(`q${n}`);
    await expect.poll(() => tab.page.workers().length, PATIENT).toBe(1);
    await tab.run(() => cache.close());
    await expect.poll(() => tab.page.workers().length, PATIENT).toBe(0);
  });

  it.each([
    ['a blob worker is forbidden', {}, STRICT, /worker-src blob:/],
    ['WebAssembly is forbidden', {}, "default-src 'self'; worker-src blob:", /WebAssembly/],
    ['its file is missing', { workerUrl: '/missing.js' }, undefined, /sqlJs.workerUrl/],
  ])('is skipped and reported if %s', async (_, sqlJs, csp, cause) => {
    const tab = await open('A', { memory: false, sqlJs }, { csp });
    await tab.ask('q');
    await expect.poll(() => tab.warnings.join(), PATIENT).toMatch(cause);
    expect(await tab.ask('q')).toEqual({ value: 'q from A', source: 'indexedDB' });
  });
});
