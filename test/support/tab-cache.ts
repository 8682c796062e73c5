import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { openSite, type Site, type SiteOptions, type Tab, type TabOptions } from './tabs.js';

/** Puts a cache on the page, with a retriever whose answers cite the query and name the tab that loaded them. */
function startCache({ label, options }) {
  const cache = ragtier.createCache({ indexLag: 0, ...options });
  const app = { cache, loads: 0, gate: undefined };
  const retrieve = async (query) => {
    app.loads++;
    await app.gate;
    return `${query} from ${label}`;
  };
  const search = cache.retriever('search', retrieve, {
    documents: (answer) => [answer.split(' ')[0]],
    strategy: 'active',
  });
  Object.assign(globalThis, { app, cache, search });
}

/** Shares one Chromium among a file's tests. Each test gets a cache name of its own, and may leave no error uncaught. */
export function useTabs(siteOptions?: SiteOptions) {
  let site: Site;
  let tests = 0;
  beforeAll(async () => {
    site = await openSite(siteOptions);
  });
  afterEach(async () => {
    tests++;
    expect(await site.closeTabs()).toEqual([]);
  });
  afterAll(() => site?.close());

  /** Opens a tab with the globals `cache`, `search` and `app`. */
  async function open(label: string, cacheOptions = {}, tabOptions?: TabOptions) {
    const tab: Tab = await site.openTab(tabOptions);
    const name = `test-${tests}`;
    const start = () => tab.run(startCache, { label, options: { name, ...cacheOptions } });
    await start();
    return {
      ...tab,
      databaseName: `ragtier:${name}`,
      /** Looks a query up, and waits for its writes. */
      ask: (query: string) =>
        tab.run(async (query) => {
          const { value, source } = await search.lookup(query);
          await cache.flush();
          return { value, source };
        }, query),
      loads: (): Promise<number> => tab.run(() => app.loads),
      async reload() {
        await tab.page.reload();
        await start();
      },
    };
  }

  return { open, site: () => site };
}
