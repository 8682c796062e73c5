import { once } from 'node:events';
import { Redis } from 'ioredis';
import type { Stack } from './contender.ts';

/** The client of the peers that take one. */
export async function connect({ redis, oneCaller, timeout }: Stack): Promise<Redis | undefined> {
  if (!redis) return undefined;
  const client = new Redis(redis, { enableAutoPipelining: !oneCaller, commandTimeout: timeout });
  await once(client, 'ready');
  return client.on('error', () => {});
}
