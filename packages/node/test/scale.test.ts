import { createCache, type Erasure, memoryChangeLog, memoryTier, type Tier } from '@ragtier/node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connectTo, temporaryPath } from './support/sqlite.js';

const range = (from: number, to: number, step = 1) =>
  Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => from + i * step);

describe('erasing much from a SQLite file', () => {
  /** 1,200 entries, which span three segments of the index. Entry `n` cites document `n`. */
  async function filled() {
    const path = temporaryPath();
    const passes = new Set<Erasure>();
    const watched = (tier: Tier): Tier => ({
      ...tier,
      erase(erasure, cursor) {
        if (erasure.by === 'tag') passes.add(erasure);
        return tier.erase(erasure, cursor);
      },
    });
    const cache = createCache({
      name: 'kb',
      indexLag: 0,
      memory: false,
      sqlite: { path },
      tiers: (builtIn) => builtIn.map(watched),
    });
    onTestFinished(() => cache.close());
    const read = (n: number) => cache.getOrLoad(`key ${n}`, () => n, { documents: [n] });
    await Promise.all(range(0, 1200).map(read));
    await cache.flush();
    const rows = () => connectTo(path).prepare('SELECT count(*) FROM entries').pluck().get();
    return { cache, read, passes, rows };
  }

  it('takes one pass for 50,000 ids, and spares what does not cite them or was loaded since', async () => {
    const { cache, read, passes, rows } = await filled();
    await cache.documents.updated(range(0, 100_000, 2));
    await read(0);
    await cache.flush();
    expect([passes.size, rows()]).toEqual([1, 601]);
    expect(await Promise.all([0, 1, 2, 1199].map((n) => cache.get(`key ${n}`)))).toEqual([
      0,
      1,
      undefined,
      1199,
    ]);
  });

  it('takes one pass for a burst of small changes', async () => {
    const { cache, passes, rows } = await filled();
    await Promise.all(range(0, 100).map((n) => cache.documents.removed(n)));
    await cache.flush();
    expect([passes.size, rows()]).toEqual([1, 1100]);
  });
});

describe('memory', () => {
  it('keeps decoded values by their weight on the heap, not by their bytes', async () => {
    const cache = createCache({ name: 'kb', sqlite: false, values: 'frozen', memory: { maxBytes: '400kB' } });
    const isKeptDecoded = async (key: string, value: unknown) => {
      for (let i = 0; i < 20; i++) await cache.getOrLoad(key, () => value);
      const [one, other] = [await cache.get(key), await cache.get(key)];
      expect(one).toEqual(value);
      return one === other;
    };
    expect(await isKeptDecoded('text', ['x'.repeat(30_000)])).toBe(true);
    expect(
      await isKeptDecoded(
        'objects',
        range(0, 3000).map(() => ({})),
      ),
    ).toBe(false);
    await cache.close();
  });
});

describe('closing', () => {
  it('calls a silent store no more after one timeout', async () => {
    const store = memoryTier({ name: 'remote' });
    const log = memoryChangeLog();
    const callsWhileSilent: string[] = [];
    let isSilent = false;
    const silenced = <Store extends object>(inner: Store): Store =>
      new Proxy(inner, {
        get(target, method: string) {
          if (method === 'name') return 'remote';
          if (method === 'traits') return { timeout: 40 };
          if (!isSilent || method === 'close') return target[method].bind(target);
          return () => new Promise(() => callsWhileSilent.push(method));
        },
      });
    const cache = createCache({
      name: 'kb',
      sqlite: false,
      tiers: [silenced(store)],
      changeLog: silenced(log),
    });
    cache.on('error', () => {});
    await cache.getOrLoad('key', () => 1, { documents: ['doc'] });
    await cache.flush();
    await cache.documents.removed('doc');
    isSilent = true;
    await cache.close();
    expect(callsWhileSilent).toEqual(['read']);
  });
});
