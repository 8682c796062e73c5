import { createHash } from 'node:crypto';
import { messageOf } from '@ragtier/core/backend';
import type { Client } from './client.js';

export type Argument = string | number | Buffer;

export const hashOf = (lua: string): string => createHash('sha1').update(lua).digest('hex');

export const isUnknownScript = (error: unknown): boolean => messageOf(error).startsWith('NOSCRIPT');

/** A Lua script, sent by its hash where the server knows it. Its keys must share a slot. */
export function script<Reply>(lua: string) {
  let hash: string | undefined;
  return (client: Client, keys: readonly string[], values: readonly Argument[] = []): Promise<Reply> => {
    hash ??= hashOf(lua);
    const call = (command: string, body: string) =>
      client.call(command, [body, keys.length, ...keys, ...values]) as Promise<Reply>;
    return call('evalsha', hash).catch((error) =>
      isUnknownScript(error) ? call('eval', lua) : Promise.reject(error),
    );
  };
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** What `PEXPIRE` takes. Nothing is kept longer than 30 days, so that every entry and index ends by itself. */
export const wholeLife = (milliseconds: number): number =>
  Math.max(1, Math.min(Math.ceil(milliseconds), 30 * 86_400_000));
