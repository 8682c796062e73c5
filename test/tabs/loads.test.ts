import { describe, expect, it } from 'vitest';
import { useTabs } from '../support/tab-cache.js';
import { hasChromium } from '../support/tabs.js';

const PATIENT = { timeout: 15_000 };

/** Starts 50 callers whose load waits for `app.release()`. */
function startCallers() {
  app.gate = new Promise((resolve) => {
    app.release = resolve;
  });
  app.answers = Promise.all(Array.from({ length: 50 }, () => search('q')));
}

describe.runIf(hasChromium)('across real tabs', () => {
  const { open } = useTabs();

  it('3 tabs with 50 callers each make one load', async () => {
    const tabs = [await open('A'), await open('B'), await open('C')];
    const loads = async () => (await Promise.all(tabs.map((tab) => tab.loads()))).reduce((a, b) => a + b);
    await Promise.all(tabs.map((tab) => tab.run(startCallers)));
    await expect.poll(loads, PATIENT).toBe(1);
    // Time for a tab that was not refused to start a load of its own.
    await tabs[0].page.waitForTimeout(300);
    await Promise.all(tabs.map((tab) => tab.run(() => app.release())));
    const answers = (await Promise.all(tabs.map((tab) => tab.run(() => app.answers)))).flat();
    expect([answers.length, new Set(answers).size, await loads()]).toEqual([150, 1, 1]);
  });

  it.each([
    ['closed', (tab) => tab.page.close()],
    ['frozen', (tab) => tab.freeze()],
    ['hung', (tab) => tab.devtools.send('Debugger.enable').then(() => tab.devtools.send('Debugger.pause'))],
  ])('a %s tab’s load is taken over', async (_, stop) => {
    // So long that only a lease that has ended lets the second tab load.
    const options = { origin: { timeout: '10m' } };
    const [a, b] = [await open('A', options), await open('B', options)];
    await a.run(startCallers);
    await expect.poll(a.loads, PATIENT).toBe(1);
    await stop(a);
    expect((await b.ask('q')).value).toBe('q from B');
  });

  it('without Web Locks, as on an insecure origin, tabs still share results', async () => {
    const before = () => void delete Navigator.prototype.locks;
    const [a, b] = [await open('A', {}, { before }), await open('B', {}, { before })];
    await a.ask('q');
    expect(await b.ask('q')).toEqual({ value: 'q from A', source: 'indexedDB' });
    expect(a.warnings).toEqual([]);
  });
});
