import type { HitCounter } from '@ragtier/core';
import type { Connection } from './connection.js';
import type { Layout } from './layout.js';
import { script, wholeLife } from './script.js';

/** A counter that holds something foreign starts again. One that Redis has no memory for stays at 1. */
const count = script<number[]>(`
local totals = {}
for i, key in ipairs(KEYS) do
  totals[i] = tonumber(redis.pcall('INCR', key)) or 1
  if totals[i] == 1 then redis.pcall('SET', key, '1', 'PX', ARGV[1]) end
end
return totals`);

export function redisHitCounter(connection: Connection, { home }: Layout): HitCounter {
  return {
    name: 'redis',
    async add(keys, keepFor) {
      if (keys.length === 0) return [];
      const names = keys.map((key) => `${home}hits:${key}`);
      return connection.run((client) => count(client, names, [wholeLife(keepFor)]));
    },
  };
}
