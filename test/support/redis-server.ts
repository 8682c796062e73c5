import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { findRedis } from '../../scripts/programs.js';

export { startProxy, type TcpProxy } from './tcp-proxy.ts';

const HOST = '127.0.0.1';
const program = findRedis();
export const hasRedis = program !== undefined;

/** Lines of redis.conf, such as `{ maxmemory: '2mb' }`. */
export type RedisConfig = Record<string, string | number>;

/** A loopback port that nothing listens on. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function until(what: string, holds: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 45_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await sleep(25);
  }
}

const running = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** A real server on loopback. It keeps nothing on disk unless it is sent `SAVE`. */
export class RedisServer {
  readonly host = HOST;
  readonly port: number;
  readonly #config: RedisConfig;
  readonly #flags: string[];
  readonly #folder = mkdtempSync(join(tmpdir(), 'ragtier-redis-'));
  #child: ChildProcess | undefined;

  constructor(port: number, config: RedisConfig = {}, flags: string[] = []) {
    this.port = port;
    this.#config = { port, bind: HOST, save: '""', ...config };
    this.#flags = flags;
  }

  /** Holds no password, even if the server needs one. */
  get url(): string {
    return `redis://${HOST}:${this.port}`;
  }

  /** Starts the server, again on the same port after `kill`. */
  async start(): Promise<this> {
    if (!program) throw new Error('redis-server is not installed.');
    const file = join(this.#folder, 'redis.conf');
    const lines = Object.entries(this.#config).map((setting) => `${setting.join(' ')}\n`);
    writeFileSync(file, lines.join(''));
    const child = spawn(program, [file, ...this.#flags], { cwd: this.#folder });
    this.#child = child;
    running.add(child);
    await new Promise<void>((resolve, reject) => {
      let output = '';
      const listen = (chunk: Buffer) => {
        output += chunk;
        if (!/ready to accept connections|\+monitor/i.test(output)) return;
        child.stdout.off('data', listen).resume();
        resolve();
      };
      child.stdout.on('data', listen);
      child.stderr.on('data', listen);
      child.on('error', reject).on('close', () => {
        running.delete(child);
        reject(new Error(`redis-server did not start:\n${output}`));
      });
    });
    return this;
  }

  /** Runs one command on a connection of its own. */
  async call(command: string, ...args: (string | number | Buffer)[]): Promise<unknown> {
    const password = this.#config.requirepass?.toString();
    const client = new Redis({ host: HOST, port: this.port, password, retryStrategy: null, protocol: 2 });
    client.on('error', () => {});
    try {
      return await client.call(command, ...args);
    } finally {
      client.disconnect();
    }
  }

  /** Leaves connections open and unanswered. */
  freeze(): void {
    this.#child?.kill('SIGSTOP');
  }

  thaw(): void {
    this.#child?.kill('SIGCONT');
  }

  /** Ends the process as a crash would. `start` brings it back. */
  async kill(): Promise<void> {
    const child = this.#child;
    if (!child || !running.has(child)) return;
    child.kill('SIGKILL');
    await once(child, 'close');
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** Ends the process for good, and removes its files. */
  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.#folder, { recursive: true, force: true });
  }
}

export async function startRedis(config: RedisConfig = {}, flags: string[] = []): Promise<RedisServer> {
  for (let attempt = 1; ; attempt++) {
    const server = new RedisServer(await freePort(), config, flags);
    try {
      return await server.start();
    } catch (error) {
      // Another test may have taken the port since it was found free.
      await server.stop();
      if (attempt === 3) throw error;
    }
  }
}

const stopAll = async (servers: RedisServer[]) => void (await Promise.all(servers.map((one) => one.stop())));
const address = ({ host, port }: RedisServer) => ({ host, port });
const says = async (server: RedisServer, text: string, command: string, ...args: string[]) =>
  String(await server.call(command, ...args)).includes(text);

/** Three masters. Connect with `new Cluster(nodes)`. */
export async function startCluster() {
  const servers: RedisServer[] = [];
  const slotRanges = [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ];
  for (const range of slotRanges) {
    const busPort = await freePort();
    const server = await startRedis({ 'cluster-enabled': 'yes', 'cluster-port': busPort });
    await server.call('CLUSTER', 'ADDSLOTSRANGE', ...range);
    await server.call('CLUSTER', 'SET-CONFIG-EPOCH', servers.length + 1);
    for (const other of servers) await other.call('CLUSTER', 'MEET', HOST, server.port, busPort);
    servers.push(server);
  }
  for (const server of servers) {
    await until('the cluster to form', () => says(server, 'cluster_state:ok', 'CLUSTER', 'INFO'));
  }
  return { servers, nodes: servers.map(address), stop: () => stopAll(servers) };
}

/** A master, its replica and one Sentinel. Connect with `new Redis(options)`. */
export async function startSentinelSet() {
  const name = 'main';
  const quickSync = { 'repl-diskless-sync-delay': 0 };
  const master = await startRedis(quickSync);
  const replica = await startRedis({ ...quickSync, replicaof: `${HOST} ${master.port}` });
  await until('the replica to attach', () => says(replica, 'master_link_status:up', 'INFO', 'replication'));
  const sentinel = await startRedis(
    {
      'sentinel monitor': `${name} ${HOST} ${master.port} 1`,
      'sentinel down-after-milliseconds': `${name} 1000`,
      'sentinel failover-timeout': `${name} 2000`,
    },
    ['--sentinel'],
  );
  await until('Sentinel to see the replica', () =>
    says(sentinel, 'master-link-status,ok', 'SENTINEL', 'REPLICAS', name),
  );
  return {
    master,
    replica,
    sentinel,
    options: { name, sentinels: [address(sentinel)] },
    /** Resolves once Sentinel names the replica as master. */
    promoted: () =>
      until('the failover', () =>
        says(sentinel, `${replica.port}`, 'SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name),
      ),
    stop: () => stopAll([sentinel, replica, master]),
  };
}
