import { changeLogConformance, lockConformance, tierConformance } from '@ragtier/core/testing';
import { describe, expect, it, vi } from 'vitest';
import { BROWSER_LOG_BOUNDS, IndexedDbLog } from '../src/indexed-db/change-log.js';
import { Database } from '../src/indexed-db/database.js';
import { IndexedDbTier } from '../src/indexed-db/tier.js';
import { SqlJsTier } from '../src/sql-js/tier.js';
import { WebLock } from '../src/tabs/web-lock.js';

describe('the IndexedDB tier', () => {
  tierConformance(
    it,
    ({ name, clock }) => new IndexedDbTier(new Database(name), { maxBytes: 2 ** 22, clock }),
  );
});

describe('the IndexedDB log', () => {
  changeLogConformance(it, ({ name }) => new IndexedDbLog(new Database(name)), {
    bounds: BROWSER_LOG_BOUNDS,
  });
});

describe.runIf(globalThis.Worker).each(['starting', 'running'])('the sql.js tier, its worker %s', (state) => {
  tierConformance(
    it,
    async ({ clock }) => {
      const tier = new SqlJsTier({ maxBytes: 2 ** 22, clock, report: expect.unreachable });
      if (state === 'running') {
        await tier.get([]);
        await vi.waitUntil(() => tier.isRunning, 20_000);
      }
      return tier;
    },
    { shared: false },
  );
});

describe.runIf(navigator.locks)('Web Locks', () => {
  lockConformance(it, ({ name }) => new WebLock(name, navigator.locks));
});
