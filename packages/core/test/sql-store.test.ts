import { createSqlSchema, Sql, SqlStore, type SqlValue } from '@ragtier/core/backend';
import { sampleRecord, tierConformance } from '@ragtier/core/testing';
import initSqlJs from 'sql.js';
import { describe, expect, it } from 'vitest';

const { Database } = await initSqlJs();

function openStore(maxBytes = 2 ** 24) {
  const database = new Database();
  const sql = new Sql({
    exec: (text) => void database.exec(text),
    prepare(text) {
      const statement = database.prepare(text);
      return (...params) => {
        const rows: SqlValue[][] = [];
        statement.bind(params);
        while (statement.step()) rows.push(statement.get());
        return rows;
      };
    },
  });
  createSqlSchema(sql);
  return { sql, store: new SqlStore(sql, { maxBytes }), close: () => database.close() };
}

const keysOf = (prefix: string, length: number) => Array.from({ length }, (_, n) => `${prefix}${n}`);
const recordsOf = (keys: string[], keepUntil = Infinity) =>
  keys.map((key, n) => sampleRecord(key, { size: 3000, keepUntil, tags: [n, 2 ** 50 + n, 2 ** 52] }));
const held = (store: SqlStore, keys: string[], now = 0) => store.get(keys, now).filter(Boolean).length;

describe('the SQL store as a tier', () =>
  tierConformance(
    it,
    ({ clock }) => {
      const { store, close } = openStore();
      return {
        name: 'sql',
        get: async (keys) => store.get(keys, clock.now()),
        set: async (records) => store.set(records, clock.now()),
        erase: async (erasure, cursor) => store.erase(erasure, cursor),
        finishErasure: async (through) => store.finishErasure(through),
        erasedThrough: async () => store.erasedThrough(),
        usage: async () => store.usage(),
        close: async () => close(),
      };
    },
    { shared: false },
  ));

describe('a full SQL store', () => {
  const MAX = 2 ** 20;

  it('stays within maxBytes, and well filled, with no index row left behind', () => {
    const { sql, store } = openStore(MAX);
    for (let round = 0; round < 20; round++) {
      store.set(recordsOf(keysOf(`r${round % 12}-`, 70)), 0);
      expect(store.usage().bytes).toBeLessThanOrEqual(MAX);
    }
    const { entries } = store.usage();
    expect(entries * 3000).toBeGreaterThan(MAX * 0.6);
    expect(sql.number('PRAGMA page_count') * sql.number('PRAGMA page_size')).toBeLessThan(MAX * 1.05);
    expect(sql.number('SELECT count(*) FROM entries')).toBe(entries);
    expect(sql.number('SELECT count(*) FROM tags')).toBe(entries * 3);
  });

  it('drops expired entries before older live ones', () => {
    const { store } = openStore(MAX);
    store.set(recordsOf(keysOf('old', 80)), 0);
    store.set(recordsOf(keysOf('brief', 120), 1000), 0);
    store.set(recordsOf(keysOf('new', 120)), 2000);
    expect(held(store, [...keysOf('old', 80), ...keysOf('new', 120)], 2000)).toBe(200);
  });

  it('keeps what is read through a flood, and lets it go once it is not', () => {
    const { store } = openStore(MAX);
    const hot = keysOf('hot', 20);
    store.set(recordsOf([...hot, ...keysOf('cold', 20)]), 0);
    for (let round = 0; round < 20; round++) {
      expect(held(store, hot)).toBe(20);
      store.set(recordsOf(keysOf(`flood${round}-`, 50)), 0);
    }
    expect(held(store, keysOf('cold', 20))).toBe(0);
    store.set(recordsOf(keysOf('later', 700)), 0);
    expect(held(store, hot)).toBe(0);
  });

  it('leaves out a record that is too large, and the one it replaces, but no other', () => {
    const { store } = openStore(MAX);
    store.set(recordsOf(['a', 'b']), 0);
    store.set([sampleRecord('a', { size: MAX })], 0);
    expect(store.get(['a', 'b'], 0).map(Boolean)).toEqual([false, true]);
  });
});

it('writes nothing on a read, and marks an entry only once', () => {
  const { sql, store } = openStore();
  const changes = () => sql.number('SELECT total_changes()');
  store.set(recordsOf(['a']), 0);
  const before = changes();
  held(store, ['a']);
  expect(changes()).toBe(before);
  for (let round = 0; round < 3; round++) {
    held(store, ['a']);
    store.saveHeat();
  }
  expect(changes()).toBe(before + 1);
});

it('sweeps expired entries in steps, with their tags and heat', () => {
  const { sql, store } = openStore();
  store.set([...recordsOf(keysOf('brief', 600), 1000), ...recordsOf(['lasting'], 9000)], 0);
  held(store, ['brief0']);
  store.saveHeat();
  expect(store.sweep(999)).toBe(false);
  let steps = 0;
  while (store.sweep(1100)) steps++;
  expect(steps).toBeGreaterThan(1);
  expect(['entries', 'tags', 'warm'].map((t) => sql.number(`SELECT count(*) FROM ${t}`))).toEqual([1, 3, 0]);
});
