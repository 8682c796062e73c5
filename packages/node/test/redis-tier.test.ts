import { manualClock, sampleRecord } from '@ragtier/core/testing';
import { describe, expect, it } from 'vitest';
import { hasRedis } from '../../../test/support/redis-server.ts';
import { eraseFully, held, keysOf, LATER, NOWHERE, open, ownRedis, soon } from './redis-support.ts';

const many = (length: number, options: Parameters<typeof sampleRecord>[1]) =>
  Array.from({ length }, (_, n) => sampleRecord(`key-${n}`, { size: 8, ...options }));

describe.skipIf(!hasRedis)('the Redis tier', () => {
  it('sends lives, not dates, and leaves nothing behind once they end', async () => {
    const server = await ownRedis();
    const clock = manualClock({ start: 5000 });
    const { tier } = open(server.url, { clock });
    await tier.set(many(50, { tags: [1, 2, 3], keepUntil: 65_000 }));
    for (const key of await keysOf(server)) {
      expect(await server.call('PTTL', key)).toSatisfy((life: number) => life > 30_000 && life <= 60_000);
    }
    await server.call('FLUSHALL');
    await tier.set(many(50, { tags: [1, 2, 3], keepUntil: 5100 }));
    await expect.poll(() => keysOf(server), soon).toEqual([]);
  });

  it('keeps the index for as long as its longest-lived entry', async () => {
    const server = await ownRedis();
    const { tier } = open(server.url, { clock: manualClock({ start: 0 }) });
    await tier.set([sampleRecord('long', { tags: [1], keepUntil: 130_000 })]);
    await tier.set([sampleRecord('short', { tags: [1], keepUntil: 70_000 })]);
    const index = await keysOf(server, '*index*');
    expect(index).toHaveLength(3);
    for (const key of index) expect(await server.call('PTTL', key)).toBeGreaterThan(100_000);
  });

  it('does not grow the index of a hot tag with rewrites or with time', async () => {
    const server = await ownRedis();
    const clock = manualClock();
    const { tier } = open(server.url, { clock });
    for (let n = 0; n < 50; n++) await tier.set([sampleRecord('ever', { tags: [7] })]);
    const [bucket = ''] = await keysOf(server, '*index:*:7');
    expect(await server.call('STRLEN', bucket)).toBe(16);
    const directorySize = async () => {
      clock.advance('1m');
      await tier.set([sampleRecord('brief', { tags: [7], keepUntil: clock.now() + 20 })]);
      return server.call('ZCARD', 'ragtier:1:{kb}:index');
    };
    for (let n = 0; n < 10; n++) await directorySize();
    await expect.poll(directorySize, { ...soon, interval: 2100 }).toBe(2);
  });

  it.each([{ by: 'tag', tags: [7] }, { by: 'all' }] as const)(
    'erases by $by in bounded steps, index included',
    async (erasure) => {
      const server = await ownRedis();
      const { tier } = open(server.url);
      await tier.set(many(5000, { tags: [7, 8] }));
      expect(await eraseFully(tier, { ...erasure, before: LATER })).toBeGreaterThan(4);
      expect(await keysOf(server)).toEqual([]);
    },
  );

  it('finds a rare tag far into a bucket that a hot tag fills', async () => {
    const { tier } = open((await ownRedis()).url, { clock: manualClock() });
    await tier.set(many(400, { tags: Array.from({ length: 100 }, (_, n) => 32 * (n + 1)) }));
    await tier.set([sampleRecord('rare', { tags: [0] })]);
    await eraseFully(tier, { by: 'tag', tags: [0], before: LATER });
    expect(await held(tier, 'rare', 'key-0')).toEqual([false, true]);
  });

  it('erases all without the index, and nothing but its own entries', async () => {
    const server = await ownRedis();
    const long = 'n'.repeat(4000);
    const names = [
      'kb',
      '*',
      'k?',
      '[k]b',
      '{kb}',
      'kb}:e:',
      'kb\0',
      '\ud800',
      '\ud801',
      '%002a',
      long,
      `${long}n`,
    ];
    const tiers = names.map((name) => open(server.url, { name }).tier);
    await server.call('SET', 'theirs', 'kept');
    for (const tier of tiers) await tier.set([sampleRecord('a', { tags: [1] })]);
    await server.call('DEL', ...(await keysOf(server, '*index*')));
    for (const [done, tier] of tiers.entries()) {
      await eraseFully(tier, { by: 'all', before: LATER });
      expect(await keysOf(server, '*:e:a')).toHaveLength(names.length - done - 1);
    }
    expect(await keysOf(server)).toEqual(['theirs']);
  });

  it.each([
    ['LPUSH', 'foreign'],
    ['SET', 'foreign'],
  ])('carries on after %s on every one of its keys', async (command, value) => {
    const server = await ownRedis();
    const { tier, changeLog, lock, hitCounter } = open(server.url, { clock: manualClock() });
    const use = async () => {
      await tier.set([sampleRecord('a', { tags: [1] })]);
      await tier.finishErasure(await changeLog.append(['a'], NOWHERE));
      return [await lock.acquire(['a'], 60_000), await hitCounter.add(['a'], 60_000)];
    };
    const spoil = async () => {
      await use();
      for (const key of await keysOf(server)) {
        await server.call('DEL', key);
        await server.call(command, key, value);
      }
    };
    await spoil();
    await tier.set([sampleRecord('b')]);
    expect(await held(tier, 'a', 'b')).toEqual([command === 'SET', true]);
    expect(await tier.erasedThrough()).toBeUndefined();
    expect(await tier.usage()).toMatchObject({ entries: 2 });
    await eraseFully(tier, { by: 'tag', tags: [1], before: LATER });
    await eraseFully(tier, { by: 'all', before: LATER });
    expect(await keysOf(server, '*:e:*')).toEqual([]);
    await spoil();
    expect(await use()).toEqual([[true], [1]]);
    await eraseFully(tier, { by: 'tag', tags: [1], before: LATER });
    expect(await held(tier, 'a')).toEqual([false]);
  });

  it('reads, locks, logs and erases when Redis is out of memory, and says once that it is', async () => {
    const server = await ownRedis();
    const { tier, changeLog, lock, hitCounter, reports } = open(server.url);
    await tier.set([sampleRecord('a', { tags: [1] }), sampleRecord('b'), sampleRecord('c')]);
    await server.call('CONFIG', 'SET', 'maxmemory', 1);
    for (const key of 'de') await tier.set([sampleRecord(key, { tags: [1] })]);
    expect(reports).toEqual([expect.stringContaining('OOM')]);
    expect(await held(tier, ...'abcde')).toEqual([true, true, true, false, false]);
    expect(await lock.acquire(['a'], 1000)).toEqual(['unused']);
    expect(await hitCounter.add(['a'], 1000)).toEqual([1]);
    const head = await changeLog.append(['b'], await changeLog.append(['a'], NOWHERE));
    expect((await changeLog.read(NOWHERE)).records).toEqual(['a', 'b']);
    await eraseFully(tier, { by: 'tag', tags: [1], before: LATER });
    await eraseFully(tier, { by: 'key', keys: ['b'], before: LATER });
    expect(await held(tier, ...'abc')).toEqual([false, false, true]);
    await eraseFully(tier, { by: 'all', before: LATER });
    await tier.finishErasure(head);
    expect([await held(tier, 'c'), await tier.erasedThrough()]).toEqual([[false], head]);
  });

  it('keeps storing, and keeps its log, while Redis evicts', async () => {
    const server = await ownRedis({ maxmemory: '4mb', 'maxmemory-policy': 'volatile-lru' });
    const { tier, changeLog, reports } = open(server.url);
    const head = await changeLog.append(['a'], NOWHERE);
    for (const record of many(500, { tags: [1], size: 20_000 })) await tier.set([record]);
    expect((await tier.usage()).entries).toSatisfy((count: number) => count > 0 && count < 500);
    expect([reports, (await changeLog.read(head)).head]).toEqual([[], head]);
    await eraseFully(tier, { by: 'all', before: LATER });
    expect(await tier.usage()).toEqual({ entries: 0, bytes: 0 });
  });
});
