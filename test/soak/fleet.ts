import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openSite, type Site, type Tab } from '../support/tabs.ts';
import { type Call, connect, type Port } from './calls.ts';
import type { Instance } from './checker.ts';
import type { RedisAddress } from './deployments.ts';
import type { Pace } from './workload.ts';

/** A process or a tab, and the cache that is open in it. */
export interface Member extends Instance {
  readonly call: Call;
  /** Set before it is ended on purpose. */
  isGone?: boolean;
}

export interface Server extends Member {
  readonly child: ChildProcess;
  readonly feedPort: number;
  readonly path: string;
}

export interface Page extends Member {
  readonly tab: Tab;
}

export interface Setup {
  readonly name: string;
  readonly maxChangeLag: number;
  readonly folder: string;
  redisFor(process: number): RedisAddress;
  paceFor(isTab: boolean): Pace;
}

export interface Origin {
  /** Throws while the origin is down. */
  revision(): number;
  uncaught(error: string): void;
}

export const PROCESSES = 4;
const TABS = 2;

const beside = (file: string) => fileURLToPath(new URL(file, import.meta.url));

/** The processes and tabs. Each tier is far smaller than the corpus, so all of them keep evicting. */
export class Fleet {
  readonly servers: Server[] = [];
  readonly pages: Page[] = [];
  /** While false, tabs cannot reach the feed. */
  feedIsUp = true;
  readonly feeds = new Set<ServerResponse>();
  site!: Site;
  #setup!: Setup;
  #opened = 0;
  #feedRequests = 0;
  readonly #children = new Set<ChildProcess>();

  constructor(private readonly origin: Origin) {}

  get members(): Member[] {
    return [...this.servers, ...this.pages].filter((member) => !member.isGone);
  }

  /** Opens a cache everywhere. Processes live on from the last phase, so that a leak would add up. */
  async open(setup: Setup): Promise<void> {
    this.#setup = setup;
    this.site ??= await openSite({
      globals: { soak: beside('in-tab.ts') },
      api: (request, response) =>
        request.url?.startsWith('/api/feed')
          ? this.#relayFeed(request, response)
          : this.#tellRevision(response),
    });
    const each = (count: number, open: (i: number) => Promise<void>) =>
      Promise.all(Array.from({ length: count }, (_, i) => open(i)));
    await each(PROCESSES, (i) => this.#openServer(i, this.servers[i]));
    await each(TABS, (i) => this.reopenTab(i));
  }

  async restartServer(i: number): Promise<void> {
    const server = this.servers[i] as Server;
    server.isGone = true;
    await this.#kill(server.child);
    await this.#openServer(i);
  }

  async reopenTab(i: number): Promise<void> {
    const old = this.pages[i];
    if (old) old.isGone = true;
    await old?.tab.page.close();
    const tab = await this.site.openTab();
    tab.page.on('pageerror', (error) => this.origin.uncaught(String(error.stack)));
    const call: Call = (method, ...args) => tab.run(`soak.${method}(...${JSON.stringify(args)})`);
    const openedAt = Date.now();
    const tiers = {
      memory: { maxBytes: '300kB' },
      sqlJs: { maxBytes: '1MB' },
      indexedDB: { maxBytes: '4MB' },
    };
    await call('open', { ...this.#options(), ...tiers, feed: '/api/feed' }, this.#setup.paceFor(true));
    this.pages[i] = { name: `tab ${i} (#${++this.#opened})`, isTab: true, openedAt, call, tab };
  }

  async stop(): Promise<void> {
    for (const member of this.members) member.isGone = true;
    await Promise.all([...Array.from(this.#children, (child) => this.#kill(child)), this.site?.close()]);
  }

  #options() {
    const { name, maxChangeLag } = this.#setup;
    // JSON has no Infinity.
    return { name, maxChangeLag: Math.min(maxChangeLag, Number.MAX_SAFE_INTEGER), indexLag: 0 };
  }

  async #openServer(
    i: number,
    { child, call }: Pick<Server, 'child' | 'call'> = this.#fork(),
  ): Promise<void> {
    const { folder, name, redisFor, paceFor } = this.#setup;
    const redis = redisFor(i);
    // With Redis they stand for two hosts. Without it, the one file is all that they share.
    const path = join(folder, `${name}-${redis ? i % 2 : 0}.sqlite`);
    const options = { ...this.#options(), memory: { maxBytes: '2MB' }, sqlite: { path, maxBytes: '20MB' } };
    const openedAt = Date.now();
    const feedPort = await call<number>('open', options, redis, paceFor(false));
    const instance = { name: `process ${i} (#${++this.#opened})`, isTab: false, openedAt };
    this.servers[i] = { ...instance, child, call, feedPort, path };
  }

  #fork(): Pick<Server, 'child' | 'call'> {
    const child = fork(beside('in-process.ts'), { execArgv: ['--import', 'tsx', '--expose-gc'] });
    this.#children.add(child);
    child.on('exit', (code, signal) => {
      if (this.#children.delete(child)) this.origin.uncaught(`A process ended by itself: ${signal ?? code}`);
    });
    return { child, call: connect(child as Port, { ...this.origin }) };
  }

  async #kill(child: ChildProcess): Promise<void> {
    if (this.#children.delete(child) && child.kill('SIGKILL')) await once(child, 'exit');
  }

  #tellRevision(response: ServerResponse): void {
    try {
      response.end(String(this.origin.revision()));
    } catch {
      response.writeHead(503).end();
    }
  }

  /** A load balancer: each connection goes to the next process. */
  #relayFeed({ url: path, method, headers }: IncomingMessage, response: ServerResponse): void {
    const port = this.servers[this.#feedRequests++ % PROCESSES]?.feedPort;
    if (!this.feedIsUp || !port) return void response.writeHead(503).end();
    const upstream = httpRequest(
      { host: '127.0.0.1', port, path, method, headers, agent: false },
      (answer) => {
        response.writeHead(answer.statusCode ?? 502, answer.headers);
        answer.on('error', () => response.destroy()).pipe(response);
      },
    );
    upstream.on('error', () => response.destroy()).end();
    this.feeds.add(response);
    response.on('close', () => {
      this.feeds.delete(response);
      upstream.destroy();
    });
  }
}
