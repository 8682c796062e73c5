import type { Erasure, Stamp, Tier } from '@ragtier/core';
import { systemClock } from '@ragtier/core/backend';
import { onTestFinished } from 'vitest';
import { type RedisConfig, type RedisServer, startRedis } from '../../../test/support/redis-server.ts';
import { openRedis, type RedisSettings, redisOption } from '../src/redis/index.ts';

export const NOWHERE: Stamp = { epoch: 0, position: 0 };
/** Comes after the stamp of every sample record. */
export const LATER: Stamp = { epoch: 1, position: 1 };

/** The Redis parts of one instance, closed when the test ends. */
export function open(option: unknown, { name = 'kb', clock = systemClock } = {}) {
  const reports: string[] = [];
  const report = (_: string, error: unknown) => void reports.push(String(error));
  const settings = redisOption(option, 'redis') as RedisSettings;
  const parts = openRedis(settings, { name, clock, maxChangeLag: 30_000, report });
  const close = async () =>
    void (await Promise.all([parts.tier, parts.changeLog, parts.lock].map((part) => part.close())));
  onTestFinished(close);
  return { ...parts, reports, close };
}

/** A server that is stopped when the test ends. */
export async function ownRedis(config?: RedisConfig) {
  const server = await startRedis(config);
  onTestFinished(() => server.stop());
  return server;
}

/** Gives the number of steps taken. */
export async function eraseFully(tier: Tier, erasure: Erasure): Promise<number> {
  let steps = 1;
  for (let cursor = await tier.erase(erasure); cursor !== undefined; steps++)
    cursor = await tier.erase(erasure, cursor);
  return steps;
}

export const held = async (tier: Tier, ...keys: string[]) =>
  (await tier.get(keys)).map((bytes) => bytes !== undefined);

/** For `vi.waitFor` and `expect.poll`: long enough for a loaded machine. */
export const soon = { timeout: 20_000, interval: 25 };

export const keysOf = async (server: RedisServer, pattern = '*') =>
  (await server.call('KEYS', pattern)) as string[];
