import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type CDPSession, chromium, type Page } from 'playwright';
import { build, type Rolldown } from 'vite';
import { chromiumArguments, findChromium, root } from '../../scripts/programs.js';

export const hasChromium = findChromium() !== undefined;

export interface SiteOptions {
  /** Modules to put on each page's global object, beside `ragtier`: `{ name: 'package or absolute path' }`. */
  readonly globals?: Record<string, string>;
  /** Answers every request under `/api/`. */
  readonly api?: (request: IncomingMessage, response: ServerResponse) => void;
  readonly minify?: boolean;
}

export interface TabOptions {
  /** The page's Content-Security-Policy. */
  readonly csp?: string;
  /** Runs before any script of the page, also after a reload. */
  readonly before?: string | (() => void);
}

export interface Tab {
  readonly page: Page;
  readonly devtools: CDPSession;
  /** Uncaught errors and unhandled rejections. */
  readonly errors: Error[];
  readonly warnings: string[];
  /** Runs a function in the page. It sees only its argument and the page's globals. */
  readonly run: Page['evaluate'];
  freeze(): Promise<void>;
  thaw(): Promise<void>;
}

export type Site = Awaited<ReturnType<typeof openSite>>;

/**
 * Playwright makes every page look focused, and such a page ignores an order to freeze. Only Playwright's own
 * DevTools session can undo that, and it has no public handle.
 */
async function pretendFocused(page: Page, enabled: boolean): Promise<void> {
  type Inner = { delegate: { _mainFrameSession: { _client: CDPSession } } };
  const { _connection } = page as unknown as { _connection: { toImpl(page: Page): Inner } };
  const session = _connection.toImpl(page).delegate._mainFrameSession._client;
  await session.send('Emulation.setFocusEmulationEnabled', { enabled });
}

/** Bundles the built browser package as an application would, with its lazy parts in files of their own. */
async function bundle(globals: Record<string, string>, minify: boolean): Promise<Map<string, string>> {
  const modules = Object.entries({ ragtier: join(root, 'packages/browser/dist/index.js'), ...globals });
  const entry = join(root, 'page.js');
  const source = modules
    .map(([name, from]) => `import * as ${name} from ${JSON.stringify(from)}; globalThis.${name} = ${name};`)
    .join('\n');
  const { output } = (await build({
    configFile: false,
    root,
    logLevel: 'error',
    plugins: [
      {
        name: 'page',
        resolveId: (id) => (id === entry ? id : null),
        load: (id) => (id === entry ? source : null),
      },
    ],
    build: {
      write: false,
      minify,
      modulePreload: false,
      rolldownOptions: { input: entry, output: { entryFileNames: 'page.js' } },
    },
  })) as Rolldown.RolldownOutput;
  const files = new Map(
    output.flatMap((file) => (file.type === 'chunk' ? [[`/${file.fileName}`, file.code]] : [])),
  );
  return files.set('/worker.js', await readFile(join(root, 'packages/browser/dist/worker.js'), 'utf8'));
}

/**
 * Serves the built packages on loopback to tabs of a real Chromium, each with the global `ragtier`; the worker
 * file is at `/worker.js`. The profile is on disk, since a private window keeps IndexedDB in memory.
 */
export async function openSite({ globals = {}, api, minify = false }: SiteOptions = {}) {
  const files = await bundle(globals, minify);
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
    const script = files.get(pathname);
    if (api && pathname.startsWith('/api/')) return api(request, response);
    if (script) return response.setHeader('content-type', 'text/javascript').end(script);
    if (pathname !== '/') return response.writeHead(404).end();
    const csp = searchParams.get('csp');
    if (csp) response.setHeader('content-security-policy', csp);
    response.setHeader('content-type', 'text/html');
    return response.end(
      '<!doctype html><title>ragtier</title><script type="module" src="/page.js"></script>',
    );
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const profile = await mkdtemp(join(tmpdir(), 'ragtier-profile-'));
  const context = await chromium.launchPersistentContext(profile, {
    executablePath: findChromium(),
    args: chromiumArguments,
    ignoreDefaultArgs: ['--disable-back-forward-cache'],
  });
  const idle = await context.newPage();
  const devtools = await context.newCDPSession(idle);
  const tabs: Tab[] = [];

  async function openTab({ csp, before }: TabOptions = {}): Promise<Tab> {
    const page = await context.newPage();
    const devtools = await context.newCDPSession(page);
    const enter = async (state: 'frozen' | 'active') => {
      await pretendFocused(page, false);
      await devtools.send('Page.setWebLifecycleState', { state });
    };
    const tab: Tab = {
      page,
      devtools,
      errors: [],
      warnings: [],
      run: page.evaluate.bind(page),
      freeze: () => enter('frozen'),
      thaw: () => enter('active').then(() => pretendFocused(page, true)),
    };
    page.on('pageerror', (error) => tab.errors.push(error));
    page.on('console', (message) => message.type() === 'warning' && tab.warnings.push(message.text()));
    if (before) await page.addInitScript(before);
    await page.goto(csp ? `${origin}/?${new URLSearchParams({ csp })}` : origin);
    tabs.push(tab);
    return tab;
  }

  return {
    origin,
    profile,
    openTab,
    /** Closes every tab, and gives the errors that they left uncaught. */
    async closeTabs(): Promise<Error[]> {
      const closing = tabs.splice(0);
      await Promise.all(closing.map((tab) => tab.page.close()));
      return closing.flatMap((tab) => tab.errors);
    },
    async clearData(): Promise<void> {
      await devtools.send('Storage.clearDataForOrigin', { origin, storageTypes: 'all' });
    },
    /** Chromium remembers how much room it has found, so call this before the first write. */
    async setQuota(bytes: number | undefined): Promise<void> {
      await devtools.send('Storage.overrideQuotaForOrigin', { origin, quotaSize: bytes });
    },
    async close(): Promise<void> {
      await context.close();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
      await rm(profile, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
