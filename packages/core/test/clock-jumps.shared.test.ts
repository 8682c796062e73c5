import { type ChangeLog, createCache, memoryChangeLog } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { expect, it, onTestFinished } from 'vitest';

it.each(['during', 'between'])(
  'does not outlast maxChangeLag if the clock is set back %s readings of a dead log',
  async (when) => {
    const steady = manualClock();
    let offset = 0;
    let onRead: (() => never) | undefined;
    const inner = memoryChangeLog();
    const changeLog: ChangeLog = {
      name: 'log',
      append: (records, known) => inner.append(records, known),
      read: async (known) => onRead?.() ?? inner.read(known),
      watch: () => {},
      close: () => inner.close(),
    };
    const clock = { ...steady, now: () => steady.now() + offset };
    const cache = createCache({ name: 'kb', changeLog, clock, maxChangeLag: '30s' });
    onTestFinished(() => cache.close());
    cache.on('error', () => {});
    await cache.getOrLoad('key', () => 'old');
    const failReading = (jumpTo: number) => () => {
      offset = jumpTo;
      throw new Error('down');
    };
    const pass = async (seconds: number) => {
      for (let i = 0; i < seconds; i++) {
        steady.advance('1s');
        await cache.flush();
      }
    };

    onRead = failReading(0);
    await pass(25);
    expect(await cache.get('key')).toBe('old');
    onRead = failReading(-20_000);
    if (when === 'between') offset = -20_000;
    await cache.flush();
    await pass(6);
    expect(await cache.get('key')).toBeUndefined();
  },
);
