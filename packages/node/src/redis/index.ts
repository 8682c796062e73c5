import type { ChangeLog, HitCounter, Lock, Tier } from '@ragtier/core';
import type { BackendContext } from '@ragtier/core/backend';
import { RedisChangeLog } from './change-log.js';
import { targetOf } from './client.js';
import { Connection } from './connection.js';
import { redisHitCounter } from './hit-counter.js';
import { Layout } from './layout.js';
import { RedisLock } from './lock.js';
import type { RedisSettings } from './option.js';
import { RedisTier } from './tier.js';

export { type RedisClient, type RedisOptions, type RedisSettings, redisOption } from './option.js';

export interface RedisBackends {
  readonly tier: Tier;
  readonly changeLog: ChangeLog;
  readonly lock: Lock;
  readonly hitCounter: HitCounter;
  /** Tells the SQLite file which kind of log its entries are stamped by. */
  readonly home: string;
}

/** Connects on first use, and disconnects once the tier, the log and the lock are all closed. */
export function openRedis(settings: RedisSettings, context: BackendContext): RedisBackends {
  const { connection: source, ...traits } = settings;
  const layout = new Layout(context.name, targetOf(source));
  const connection = new Connection(settings, context);
  return {
    tier: new RedisTier(connection, layout, context, traits),
    changeLog: new RedisChangeLog(connection, layout, (error) => context.report('redis', error)),
    lock: new RedisLock(connection, layout),
    hitCounter: redisHitCounter(connection, layout),
    home: 'redis',
  };
}
