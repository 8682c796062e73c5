import { statSync } from 'node:fs';
import { STAMP_BYTES } from '@ragtier/core/backend';
import { manualClock, sampleRecord } from '@ragtier/core/testing';
import { describe, expect, it, vi } from 'vitest';
import { connectTo, NOWHERE, openFile, rawText, temporaryPath } from './support/sqlite.js';

const range = (length: number) => Array.from({ length }, (_, n) => n);
const stamp = { epoch: 1, position: 1 };
const before = { epoch: 1, position: 2 };

/** A record whose text is `<n>` over and over. */
function marked(n: number, size: number, tags: number[] = [], keepUntil = Infinity) {
  const record = sampleRecord(`k${n}`, { size, tags, stamp, keepUntil });
  record.bytes.set(Buffer.alloc(size, `<text ${n}>`), STAMP_BYTES);
  return record;
}

const marksIn = (path: string) =>
  [...new Set(rawText(path).match(/(?<=<text )\d+(?=>)/g))].map(Number).sort((a, b) => a - b);

describe('erased text', () => {
  // Rows that share a page get moved as it empties, and SQLite leaves copies of a few behind.
  it.each([300, 5000])('is in no page and not in the WAL, with entries of up to %i bytes', async (most) => {
    const path = temporaryPath();
    const { tier } = openFile(path);
    const { random } = manualClock();
    const pick = (below: number) => Math.floor(random() * below);
    const all = range(4000).map((n) =>
      marked(n, 20 + pick(most), [pick(12), ...range(pick(9)).map((t) => t + 99)]),
    );
    await tier.set(all);
    for (const tag of range(10)) {
      let cursor: string | undefined;
      do cursor = await tier.erase({ by: 'tag', tags: [tag], before }, cursor);
      while (cursor);
    }
    await tier.finishErasure(before);
    expect(marksIn(path)).toEqual(range(4000).filter((n) => all[n].tags[0] >= 10));
  });

  it('is not declared gone while a reader keeps it in the WAL', async () => {
    const path = temporaryPath();
    const { tier } = openFile(path);
    await tier.set([marked(1, 100)]);
    const reader = connectTo(path).exec('BEGIN; SELECT * FROM totals');
    await tier.erase({ by: 'all', before });
    await expect(tier.finishErasure(before)).rejects.toThrow(/locked/);
    expect(await tier.erasedThrough()).toBeUndefined();
    reader.exec('COMMIT');
    await tier.finishErasure(before);
    expect(marksIn(path)).toEqual([]);
  });
});

it('sweeps and wipes expired entries in the background', async () => {
  const [path, clock] = [temporaryPath(), manualClock()];
  const { tier } = openFile(path, { clock });
  await tier.set(range(300).map((n) => marked(n, 500, [n], clock.now() + (n === 7 ? 1e9 : 60_000))));
  await vi.waitFor(async () => {
    clock.advance('1m');
    expect((await tier.usage()).entries).toBe(1);
    expect(marksIn(path)).toEqual([7]);
  }, 20_000);
});

describe('maxBytes', () => {
  const maxBytes = 2 ** 21;

  it.each([20, 6000])(
    'bounds the file with entries of %i bytes, and changes are still logged',
    async (size) => {
      const path = temporaryPath();
      const { tier, changeLog } = openFile(path, { maxBytes });
      for (const round of range(30)) {
        await tier.set(range(100).map((n) => marked(round * 100 + n, size, range(12))));
        expect(statSync(`${path}-wal`).size).toBeLessThan(2 * maxBytes);
      }
      await tier.finishErasure(before);
      expect(statSync(path).size).toBeGreaterThan(maxBytes * 0.8);
      expect(statSync(path).size).toBeLessThan(maxBytes * 1.02);

      await changeLog.append(['x'.repeat(2 * maxBytes)], NOWHERE);
      await tier.set([marked(0, size)]);
      expect((await changeLog.read(NOWHERE)).records[0]).toHaveLength(2 * maxBytes);
      expect((await tier.usage()).entries).toBeGreaterThan(200);
    },
  );

  it('shrinks a file that was filled under a higher bound', async () => {
    const [path, clock] = [temporaryPath(), manualClock()];
    const roomy = openFile(path).tier;
    await roomy.set(range(1000).map((n) => marked(n, 6000)));
    await roomy.close();
    const { tier } = openFile(path, { maxBytes, clock });
    await tier.usage();
    clock.advance('1m');
    await vi.waitFor(() => expect(statSync(path).size).toBeLessThanOrEqual(maxBytes), 20_000);
    expect((await tier.get(['k0', 'k999'])).map(Boolean)).toEqual([false, true]);
  });
});

it('wakes a watcher for changes, and not for entries or leases', async () => {
  const path = temporaryPath();
  const [writer, watcher] = [openFile(path), openFile(path)];
  const wake = vi.fn();
  watcher.changeLog.watch(wake);
  await watcher.changeLog.read(NOWHERE);
  // The first look has nothing to compare with.
  await vi.waitFor(() => expect(wake).toHaveBeenCalledOnce(), 10_000);
  wake.mockClear();
  await writer.tier.set([marked(1, 100)]);
  await writer.lock.acquire(['a'], 1000);
  await new Promise((resolve) => setTimeout(resolve, 150));
  expect(wake).not.toHaveBeenCalled();
  await writer.changeLog.append(['a'], NOWHERE);
  // A cache also reads its log to erase, which must not use up the wake.
  await watcher.changeLog.read(NOWHERE);
  await vi.waitFor(() => expect(wake).toHaveBeenCalledOnce(), 10_000);
});
