// What a side's process holds until it ends.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasRedis, startRedis } from '../../test/support/redis-server.ts';

const cleanups: (() => unknown)[] = [];

export const atEnd = (cleanup: () => unknown) => void cleanups.push(cleanup);

export async function releaseAll(): Promise<void> {
  for (let cleanup = cleanups.pop(); cleanup; cleanup = cleanups.pop()) {
    // A client whose server was killed may never finish closing.
    await Promise.race([Promise.resolve().then(cleanup).catch(console.error), sleep(8000)]);
  }
}

export function newFile(name = 'cache.sqlite'): string {
  const folder = mkdtempSync(join(tmpdir(), 'ragtier-bench-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

export const withoutRedis = !hasRedis && 'needs redis-server';

export async function newRedis() {
  const server = await startRedis();
  atEnd(() => server.stop());
  return server;
}

export type Store = 'redis' | 'sqlite';

export const sharedStores = [
  { store: 'redis', title: 'Redis', skip: withoutRedis },
  { store: 'sqlite', title: 'SQLite', skip: false },
] as const;

export const newStore = async (store: Store): Promise<{ redis?: string; sqlite?: string }> =>
  store === 'redis' ? { redis: (await newRedis()).url } : { sqlite: newFile() };
