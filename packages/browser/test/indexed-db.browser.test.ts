import type { Erasure, Stamp } from '@ragtier/core';
import { randomId } from '@ragtier/core/backend';
import { manualClock, sampleRecord } from '@ragtier/core/testing';
import fc from 'fast-check';
import { deleteDB, openDB } from 'idb';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { IndexedDbLog } from '../src/indexed-db/change-log.js';
import { Database } from '../src/indexed-db/database.js';
import { TIER_STORES, VERSION } from '../src/indexed-db/schema.js';
import { IndexedDbTier } from '../src/indexed-db/tier.js';

const MAX = 2 ** 20;
const NOWHERE = { epoch: 0, position: 0 };
const EVERYTHING = { epoch: 5, position: 1 };

function open({ name = `test-${randomId()}`, maxBytes = MAX, clock = manualClock() } = {}) {
  const database = new Database(name);
  const tier = new IndexedDbTier(database, { maxBytes, clock });
  const log = new IndexedDbLog(database);
  onTestFinished(async () => void (await Promise.all([tier.close(), log.close()])));
  const held = async (keys: string[]) => (await tier.get(keys)).filter(Boolean).length;
  return { name, clock, database, tier, log, held };
}

const keysOf = (prefix: string, length: number) => Array.from({ length }, (_, n) => `${prefix}${n}`);
const recordsOf = (keys: string[], keepUntil = Infinity) =>
  keys.map((key, n) => sampleRecord(key, { size: 3000, keepUntil, tags: [n, 2 ** 52] }));
const rowsIn = (database: Database) =>
  database.read(TIER_STORES, (transaction) =>
    Promise.all(
      (['entries', 'pages', 'digests'] as const).map((store) => transaction.objectStore(store).count()),
    ),
  );

async function erase(tier: IndexedDbTier, erasure: Erasure) {
  for (let cursor = await tier.erase(erasure); cursor; ) cursor = await tier.erase(erasure, cursor);
}

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

describe('a full tier', () => {
  it('stays within maxBytes, and well filled, however many tabs write', async () => {
    const { name, tier, database } = open();
    const tiers = [tier, open({ name }).tier, open({ name }).tier];
    for (let round = 0; round < 5; round++) {
      await Promise.all(tiers.map((one, n) => one.set(recordsOf(keysOf(`r${round}-${n}-`, 70)))));
      expect((await tier.usage()).bytes).toBeLessThanOrEqual(MAX);
    }
    const [entries = 0] = await rowsIn(database);
    expect((await tier.usage()).entries).toBe(entries);
    expect(entries * 3000).toBeGreaterThan(MAX * 0.9);
  });

  it('comes down to a lowered maxBytes with the next write', async () => {
    const { name, tier } = open({ maxBytes: 4 * MAX });
    await tier.set(recordsOf(keysOf('old', 600)));
    const smaller = open({ name, maxBytes: 50_000 });
    await smaller.tier.set(recordsOf(['new']));
    expect((await tier.usage()).bytes).toBeLessThanOrEqual(50_000);
    expect(await smaller.held(['new'])).toBe(1);
  });

  it('drops expired entries before older live ones', async () => {
    const { tier, clock, held } = open();
    await tier.set(recordsOf(keysOf('old', 100)));
    await tier.set(recordsOf(keysOf('brief', 200), clock.now() + 1000));
    clock.advance(2000);
    await tier.set(recordsOf(keysOf('new', 150)));
    expect(await held([...keysOf('old', 100), ...keysOf('new', 150)])).toBe(250);
  });

  it('keeps what is read through a flood, and lets it go once it is not', async () => {
    const { tier, held } = open();
    const hot = keysOf('hot', 20);
    await tier.set(recordsOf([...hot, ...keysOf('cold', 20)]));
    for (let round = 0; round < 8; round++) {
      expect(await held(hot)).toBe(20);
      await tier.set(recordsOf(keysOf(`flood${round}-`, 100)));
    }
    expect(await held(keysOf('cold', 20))).toBe(0);
    await tier.set(recordsOf(keysOf('last', 800)));
    expect(await held(hot)).toBe(0);
  });

  it('writes nothing for a read, and later tells other tabs what was read', async () => {
    const { name, tier, clock, database, held } = open();
    await tier.set(recordsOf(['hot', 'cold']));
    const write = vi.spyOn(database, 'write');
    await held(['hot']);
    expect(write).not.toHaveBeenCalled();
    clock.advance('5s');
    await vi.waitFor(() => expect(write).toHaveResolvedTimes(2), 10_000);

    const other = open({ name });
    await other.tier.set(recordsOf(keysOf('flood', 400)));
    expect([await other.held(['hot']), await other.held(['cold'])]).toEqual([1, 0]);
  });

  it('leaves out a record that is too large, along with the one it replaces', async () => {
    const { tier, held } = open();
    await tier.set(recordsOf(['a', 'b']));
    await tier.set([sampleRecord('a', { size: MAX })]);
    expect([await held(['a']), await held(['b'])]).toEqual([0, 1]);
  });
});

describe('the catalog', () => {
  it('sweeps expired entries with no call, and does not outlive them', async () => {
    const { tier, clock, database } = open({ maxBytes: 4 * MAX });
    await tier.set(recordsOf(keysOf('brief', 400), clock.now() + 1000));
    clock.advance('5s');
    await vi.waitFor(async () => expect(await rowsIn(database)).toEqual([0, 0, 0]), 10_000);
  });

  it('stores only the bytes of a view', async () => {
    const { tier } = open();
    await tier.set([{ ...sampleRecord('a'), bytes: new Uint8Array(MAX).subarray(10, 110) }]);
    expect((await tier.get(['a']))[0]?.buffer.byteLength).toBe(100);
  });

  it('follows a model through random writes and erasures', async () => {
    const keys = fc.uniqueArray(fc.nat(150).map(String), { maxLength: 80, size: 'max' });
    const tags = fc.uniqueArray(fc.constantFrom(1, 2, 3, 2 ** 16 + 1), { maxLength: 2 });
    const by = fc.constantFrom('set', 'set', 'key', 'tag', 'all');
    const steps = fc.array(fc.record({ by, keys, tags, position: fc.nat(4) }), { minLength: 8 });
    const property = fc.asyncProperty(steps, async (steps) => {
      const { tier, database } = open();
      const model = new Map<string, { stamp: Stamp; tags: number[] }>();
      for (const { by, keys, tags, position } of steps) {
        const stamp = { epoch: 1, position };
        if (by === 'set') {
          await tier.set(keys.map((key) => sampleRecord(key, { stamp, tags })));
          for (const key of keys) model.set(key, { stamp, tags });
          continue;
        }
        await erase(tier, { by, keys, tags, before: stamp });
        for (const [key, kept] of model) {
          const isNamed = {
            all: true,
            key: keys.includes(key),
            tag: kept.tags.some((tag) => tags.includes(tag)),
          };
          if (isNamed[by] && kept.stamp.position < position) model.delete(key);
        }
      }
      const stored = await database.read(['entries'], (all) => all.objectStore('entries').getAllKeys());
      expect(stored).toEqual([...model.keys()].sort());
      expect((await tier.usage()).entries).toBe(model.size);
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it('erases by tag across more pages than one step takes', async () => {
    const { tier } = open({ maxBytes: 4 * MAX });
    await tier.set(keysOf('k', 64 * 52).map((key, n) => sampleRecord(key, { size: 0, tags: [n % 64] })));
    await erase(tier, { by: 'tag', tags: [7], before: EVERYTHING });
    expect((await tier.usage()).entries).toBe(63 * 52);
  });
});

describe('damage', () => {
  it.each([
    ['entries', 'foreign', 'a'],
    ['entries', { bytes: 'text', keepUntil: Infinity, page: 99 }, 'a'],
    [
      'pages',
      { id: 1, turn: 1, soonest: 1, keys: 'a b', numbers: new Float64Array(7).fill(1e15) },
      undefined,
    ],
    ['digests', { id: 1 }, undefined],
    ['notes', null, 'totals'],
  ])('in %s stops neither erasure nor later writes', async (store, value, key) => {
    const { tier, database, held } = open();
    await tier.set(recordsOf(['a', 'b']));
    const raw = await openDB(database.name);
    await raw.put(store, value, key);
    raw.close();
    expect(await held(['a'])).toBe(store === 'entries' ? 0 : 1);
    await erase(tier, { by: 'tag', tags: [2 ** 52], before: EVERYTHING });
    expect(await rowsIn(database)).toEqual([0, 0, 0]);
    await tier.set(recordsOf(['a']));
    expect(await held(['a'])).toBe(1);
  });

  it.each([
    [0, 'foreign'],
    [2, { after: 1, records: [7] }],
    [2, undefined],
    [3, undefined],
  ])('at %i in the log starts a new epoch', async (key, value) => {
    const { log, database } = open();
    let head = NOWHERE;
    for (const record of 'abc') head = await log.append([record], head);
    const raw = await openDB(database.name);
    await (value ? raw.put('changes', value, key) : raw.delete('changes', key));
    raw.close();
    let page = await log.read(NOWHERE);
    if (page.records.length > 0) page = await log.read({ ...head, position: page.records.length });
    expect(page.head.epoch).not.toBe(head.epoch);
    expect(page.records).toEqual([]);
  });
});

describe('the connection', () => {
  it('gives way to a deletion, wakes the log and opens again', async () => {
    const { tier, log, database, held } = open();
    const wake = vi.fn();
    log.watch(wake);
    const head = await log.append(['a'], NOWHERE);
    await tier.set(recordsOf(['a']));
    await deleteDB(database.name);
    expect(wake).toHaveBeenCalledWith(true);
    expect(await held(['a'])).toBe(0);
    expect((await log.read(head)).head.epoch).not.toBe(head.epoch);
  });

  it('leaves a newer release’s database alone', async () => {
    const { log, database } = open();
    await log.read(NOWHERE);
    (await openDB(database.name, VERSION + 1)).close();
    await expect(log.read(NOWHERE)).rejects.toMatchObject({ name: 'VersionError' });
  });

  it('replaces a database that has no stores', async () => {
    const { log, database } = open();
    (await openDB(database.name, VERSION)).close();
    expect((await log.append(['a'], NOWHERE)).position).toBe(1);
  });

  it('opens again when the browser has lost it', async () => {
    const { tier, held } = open();
    await tier.set(recordsOf(['a']));
    vi.spyOn(IDBDatabase.prototype, 'transaction').mockImplementationOnce(() => {
      throw new DOMException('Connection to Indexed Database server lost', 'UnknownError');
    });
    expect(await held(['a'])).toBe(1);
  });

  it('gives up on an open that never answers, and tries afresh', async () => {
    const { log } = open();
    const unanswered = indexedDB.open(`other-${randomId()}`);
    unanswered.addEventListener = () => {};
    vi.spyOn(indexedDB, 'open').mockReturnValueOnce(unanswered);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const reading = log.read(NOWHERE);
    vi.runAllTimers();
    await expect(reading).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect((await log.read(NOWHERE)).records).toEqual([]);
  });

  it('is unavailable only where IndexedDB is absent or forbidden', async () => {
    const failWith = (name: string) => ({
      open() {
        throw new DOMException('No.', name);
      },
    });
    const codes = [];
    for (const factory of [undefined, failWith('SecurityError'), failWith('UnknownError')]) {
      vi.stubGlobal('indexedDB', factory);
      codes.push(
        await open()
          .log.read(NOWHERE)
          .catch((error) => error.name),
      );
    }
    expect(codes).toEqual(['UnavailableError', 'UnavailableError', 'UnknownError']);
  });

  it('does not freeze inside a write, and does the write afterwards', async () => {
    const { database, tier } = open();
    let runs = 0;
    await database.write(['notes'], async (transaction) => {
      await transaction.objectStore('notes').put({ epoch: 1, position: ++runs }, 'erasedThrough');
      if (runs === 1) document.dispatchEvent(new Event('freeze'));
    });
    expect(await tier.erasedThrough()).toEqual({ epoch: 1, position: 2 });
  });
});

describe('the log', () => {
  it('wakes as deaf when the page is back', async () => {
    const { log } = open();
    const wake = vi.fn();
    log.watch(wake);
    dispatchEvent(new Event('pageshow'));
    expect(wake).not.toHaveBeenCalled();
    for (const type of ['pagehide', 'pageshow']) dispatchEvent(new Event(type));
    for (const type of ['freeze', 'resume']) document.dispatchEvent(new Event(type));
    expect(wake.mock.calls).toEqual([[true], [true]]);
  });

  it('makes room for a change that is over the quota', async () => {
    const { log, tier, database, held } = open();
    await tier.set(recordsOf(['a']));
    vi.spyOn(database, 'write').mockRejectedValueOnce(new DOMException('Full.', 'QuotaExceededError'));
    await log.append(['change'], NOWHERE);
    expect((await log.read(NOWHERE)).records).toEqual(['change']);
    expect(await held(['a'])).toBe(0);
  });
});
