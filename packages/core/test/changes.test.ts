import { type ChangeLog, ChangeNotLoggedError, createCache, memoryChangeLog } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type Change, decodeChange, encodeChange } from '../src/changes/change.ts';
import { LOG_BOUNDS } from '../src/changes/log.ts';
import { Mirror } from '../src/changes/mirror.ts';
import { DROPPED, UNTOUCHED } from '../src/entry/entry.ts';
import { fingerprint } from '../src/entry/fingerprint.ts';
import { keySubject } from '../src/entry/keys.ts';

describe('the mirror', () => {
  const KEPT = 250_000;
  const key = (n: number) => `key${n}`;
  const document = (n: number) => 1e6 + n;
  const result = (fields: object) => ({ keySubject: -1, drops: [], outdates: [], regions: [], ...fields });
  const kinds = {
    keys: {
      change: (n: number): Change => ({ kind: 'delete', at: 0, key: key(n) }),
      result: (n: number) => result({ keySubject: keySubject(key(n)) }),
    },
    documents: {
      change: (n: number): Change => ({ kind: 'removed', at: 0, documents: [document(n)] }),
      result: (n: number) => result({ drops: [document(n)] }),
    },
  };

  it.each(['keys', 'documents'] as const)(
    'keeps the last 250,000 %s, and forgets older ones safely',
    (flooded) => {
      const mirror = new Mirror();
      const { change, result: resultOf } = kinds[flooded];
      const untouched = resultOf(0);
      let position = 0;
      const floodUntil = (last: number) => {
        while (position < last) mirror.apply(change(++position), { position, at: 0, settlesAt: 0 });
      };

      floodUntil(KEPT);
      expect(mirror.judge(untouched, 0)).toBe(UNTOUCHED);
      // On both sides of the moment at which it forgets.
      for (const last of [2 * KEPT - 10, 2 * KEPT + 10]) {
        floodUntil(last);
        expect(mirror.judge(untouched, last - KEPT)).toBe(UNTOUCHED);
        for (const n of [1, last - KEPT, last - KEPT + 1, last])
          expect(mirror.judge(resultOf(n), n - 1)).toBe(DROPPED);
        expect(mirror.judge(resultOf(last), last)).toBe(UNTOUCHED);
      }
      expect(mirror.judge(untouched, 0)).toBe(DROPPED);
      // A result that cites no document has nothing to fear from forgotten ones.
      if (flooded === 'documents') expect(mirror.judge(kinds.keys.result(0), 0)).toBe(UNTOUCHED);
    },
  );

  it('does not let keys crowd out documents, or documents keys', () => {
    const mirror = new Mirror();
    let position = 0;
    // Together, more than one table holds.
    for (let n = 1; n <= KEPT + 10; n++) {
      for (const { change } of Object.values(kinds))
        mirror.apply(change(n), { position: ++position, at: 0, settlesAt: 0 });
    }
    expect(mirror.judge(kinds.documents.result(0), 0)).toBe(UNTOUCHED);
  });
});

describe('a record', () => {
  const change: Change = {
    kind: 'updated',
    at: 1_700_000_000_000,
    documents: [1234567890123],
    scope: [42],
    vectors: [new Float32Array([0.6, -0.8])],
    model: 'm',
  };
  const anything = { kind: 'clear', at: 0, lag: 0 };

  it('keeps the format of version 1', () => {
    expect(encodeChange(change)).toMatchInlineSnapshot(
      `"12ds23nztvp{"kind":"updated","at":1700000000000,"documents":[1234567890123],"scope":[42],"vectors":["mpkZP83MTL8="],"model":"m"}"`,
    );
  });

  it('is ASCII, and gives back the change', () => {
    const subjects = fc.array(fc.maxSafeNat());
    const vectors = fc.array(fc.float32Array({ minLength: 1, noNaN: true }));
    const kind = fc.constantFrom('added', 'updated', 'removed', 'expireAll', 'clear');
    const changes = fc.record(
      { kind, at: fc.maxSafeNat(), documents: subjects, scope: subjects, vectors, lag: fc.nat() },
      { requiredKeys: ['kind', 'at'] },
    );
    const property = fc.property(changes, (drawn) => {
      expect(encodeChange(drawn)).toMatch(/^[ -~]+$/);
      expect(decodeChange(encodeChange(drawn))).toEqual(drawn);
    });
    fc.assert(property, { seed: 1 });
  });

  it('counts as clear if any character is changed, or it is cut short', () => {
    const record = encodeChange(change);
    for (let i = 0; i < record.length; i++) {
      const other = record[i] === '7' ? '8' : '7';
      expect(decodeChange(record.slice(0, i) + other + record.slice(i + 1))).toEqual(anything);
      expect(decodeChange(record.slice(0, i))).toEqual(anything);
    }
  });

  it('counts as clear if it is from a later version', () => {
    const json = '{"kind":"renamed","at":1}';
    expect(decodeChange(`2${fingerprint(json).toString(36)}${json}`)).toEqual(anything);
  });
});

describe('changes that cannot reach the log', () => {
  it.each([
    ['records', LOG_BOUNDS.records + 1, undefined],
    ['bytes', 40, { vectors: Array(6).fill(new Float32Array(16_000).fill(1)) }],
  ])('become one clear when they are more %s than it holds', async (_, count, options) => {
    const clock = manualClock();
    const log = memoryChangeLog();
    let isDown = true;
    const append: ChangeLog['append'] = (...args) =>
      isDown ? Promise.reject(new Error('down')) : log.append(...args);
    const cache = createCache({ name: 'kb', clock, indexLag: 1000, changeLog: { ...log, append } });
    const other = createCache({ name: 'kb', clock, indexLag: 1000, changeLog: log });
    cache.on('error', () => {});
    onTestFinished(async () => void (await Promise.all([cache.close(), other.close()])));
    const read = (value: string) =>
      Promise.all(
        [cache, other].map((each) => each.getOrLoad('key', () => value, { documents: ['unrelated'] })),
      );
    await read('before');

    const calls = await Promise.allSettled(
      Array.from({ length: count }, (_, n) => cache.documents.added(n, options)),
    );
    expect(
      calls.every((call) => call.status === 'rejected' && call.reason instanceof ChangeNotLoggedError),
    ).toBe(true);
    expect(await read('meanwhile')).toEqual(['meanwhile', 'before']);

    isDown = false;
    await cache.flush();
    await other.flush();
    const { records } = await log.read({ epoch: 0, position: 0 });
    expect(records.map((record) => decodeChange(record).kind)).toEqual(['clear']);
    expect(await read('within indexLag')).toEqual(['within indexLag', 'within indexLag']);
    clock.advance(1000);
    expect(await read('after')).toEqual(['after', 'after']);
  });
});
