import { describe, expect, it } from 'vitest';
import { hasRedis } from '../support/redis-server.ts';
import { hasChromium } from '../support/tabs.ts';
import { Checker, type Read } from './checker.ts';
import { type Change, numberOf } from './corpus.ts';
import { blankReport, problemsOf } from './report.ts';
import { soak } from './soak.ts';

describe.skipIf(!hasRedis || !hasChromium)('a short soak', { timeout: 200_000 }, () => {
  it('keeps the guarantees on SQLite and on Redis', async () => {
    const report = await soak({ seconds: 20, seed: 1, phases: ['sqlite', 'redis'], readsPerSecond: 600 });
    expect(problemsOf(report)).toEqual([]);
    expect(Object.keys(report.outcomes)).toEqual(expect.arrayContaining(['memory', 'sqlite']));
    expect(report.readsInTabs * report.changes * Object.keys(report.faults).length).toBeGreaterThan(0);
  });

  it('fails if the caches lose their changes', async () => {
    const options = { seconds: 4, seed: 1, phases: ['sqlite'], readsPerSecond: 600 } as const;
    const report = await soak({ ...options, sabotage: 'lose-changes' });
    expect(problemsOf(report).join()).toContain('its own change');
  });
});

describe('the checker', () => {
  const instance = (name: string, openedAt = 0, isTab = false) => ({ name, openedAt, isTab });
  const writer = instance('writer');
  const question = numberOf('hybrid', 'doc-3', 'tenant-2');

  /** The verdict on a read of revision 0, after a change that resolved at 1,000 ms. */
  function judge(on: typeof writer, read: Partial<Read>, kind: Change['kind'] = 'removed', logged = true) {
    const checker = new Checker(500);
    checker.commit({ kind, question, revision: 1 }, writer)({ at: 1000, ownChanges: 1, logged });
    const usual = { question, startedAt: 1400, ownChanges: 1, revision: 0, stale: false, source: 'memory' };
    return checker.judge({ ...usual, ...read }, on);
  }

  it('binds the changing instance and later ones at once', () => {
    expect(judge(writer, {})).toContain('its own change');
    expect(judge(writer, {}, 'removed', false)).toContain('its own change');
    expect(judge(instance('later', 1001), {})).toContain('opened after');
    expect(judge(writer, { ownChanges: 0 })).toBeUndefined();
    expect(judge(writer, { revision: 1 })).toBeUndefined();
  });

  it('gives other instances maxChangeLag', () => {
    for (const other of [instance('process'), instance('tab', 0, true)]) {
      expect(judge(other, {})).toBeUndefined();
      expect(judge(other, { startedAt: 1501 })).toContain('past maxChangeLag');
      expect(judge(other, { startedAt: 1501 }, 'removed', false)).toBeUndefined();
    }
  });

  it('excuses a stale mark only for a result that is outdated', () => {
    expect(judge(writer, { stale: true }, 'added')).toBeUndefined();
    expect(judge(writer, { stale: false }, 'added')).toBeDefined();
    expect(judge(writer, { stale: true }, 'removed')).toBeDefined();
  });

  it('calls steady growth of memory a problem', () => {
    const run = (step: number) => ({
      ...blankReport(),
      memory: Array.from({ length: 100 }, (_, i) => ({ held: 2e7 + i * step, rss: 0 })),
    });
    expect([problemsOf(run(0)).length, problemsOf(run(200_000)).length]).toEqual([0, 1]);
  });
});
