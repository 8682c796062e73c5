import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { normalizeQuery, writeParams } from '../src/entry/key-text.js';
import { ArgumentError } from '../src/support/errors.js';
import { limits } from '../src/support/limits.js';
import { anyText, anyValue, nest } from './support/values.js';

const seeded = { seed: 1, numRuns: 1000 };

describe('normalizeQuery', () => {
  const plainly = (query) => query.normalize('NFC').trim().split(/\s+/).join(' ').toLowerCase();

  test('composes, trims, collapses and lower-cases', () => {
    expect(normalizeQuery('\t Cafe\u0301\u3000\n OPEN? ')).toBe('café open?');
  });

  test('gives the same by its short cut as without it', () => {
    const unit = fc.constantFrom(...'aZ?  \t\n\u00a0\u3000\u0301中Ａ。\uf900');
    fc.assert(
      fc.property(
        fc.oneof(anyText, fc.string({ unit })),
        (query) => normalizeQuery(query) === plainly(query),
      ),
      seeded,
    );
    const everyUnit = Array.from({ length: 0x10000 }, (_, code) => `e${String.fromCharCode(code)}x`);
    expect(everyUnit.filter((query) => normalizeQuery(query) !== plainly(query))).toEqual([]);
  });

  test('takes the longest query', () => {
    expect(normalizeQuery('A '.repeat(limits.keyLength / 2))).toHaveLength(limits.keyLength - 1);
  });
});

describe('writeParams', () => {
  test('ignores the order of properties and members, and undefined properties', () => {
    const entries = fc.uniqueArray(fc.tuple(anyText, anyValue), {
      selector: ([key]) => key,
      maxLength: 20,
      size: 'max',
    });
    const build = (list) => [Object.fromEntries(list), new Map(list), new Set(list)];
    fc.assert(
      fc.property(entries, (list) => writeParams(build(list)) === writeParams(build(list.toReversed()))),
      { ...seeded, numRuns: 200 },
    );
    expect(writeParams({ a: 1, b: undefined })).toBe(writeParams({ __proto__: null, a: 1 }));
  });

  test('takes an object on an empty prototype, as a parsed query string is, for a plain one', () => {
    expect(writeParams({ __proto__: Object.create(null), a: 1 })).toBe(writeParams({ a: 1 }));
  });

  test('tells lookalikes apart, and none is the start of another, even as UTF-8', () => {
    const atoms = [
      ...[
        undefined,
        null,
        true,
        'true',
        0,
        -0,
        1,
        10,
        16,
        1n,
        16n,
        '1',
        '1;',
        Number.NaN,
        '',
        '"',
        '\\',
        '""',
      ],
      ...['\ud800', '\udc00', '\ufffd', '\\ud800', new Date(1), new Date(Number.NaN), /1/, /1/i, '/1/'],
      ...[
        Uint8Array.of(1),
        Int8Array.of(1),
        Uint8Array.of(1).buffer,
        Uint8Array.of(1, 41),
        Float32Array.of(1),
      ],
      ...[[], {}, new Set(), new Map(), JSON.parse('{"__proto__":1}')],
    ];
    const pairs = atoms.flatMap((a) => atoms.flatMap((b) => [[a, b], [[a], b], new Map([[[a], b]])]));
    const wrapped = atoms.slice(1).flatMap((a) => [[a], new Set([[a]]), { a }, { 'a"': a }, { a: { a } }]);
    const distinct = [...atoms, ...pairs, ...wrapped];
    const texts = distinct.map((params) =>
      new TextDecoder().decode(new TextEncoder().encode(writeParams(params))),
    );
    expect(texts.sort().filter((text, index) => texts[index + 1]?.startsWith(text))).toEqual([]);
  });

  test('gives one text only to equal params', () => {
    const samples = fc
      .sample(anyValue, { seed: 1, numRuns: 5000 })
      .map((params) => ({ params, text: writeParams(params) }));
    samples.sort((a, b) => (a.text < b.text ? -1 : 1));
    for (const [index, { params, text }] of samples.entries()) {
      const next = samples[index + 1];
      if (next?.text.startsWith(text)) expect(next.params).toEqual(params);
    }
  });

  const cycle = { filter: [] };
  cycle.filter.push(cycle);
  test.each(
    [
      ['params.filter[1] is a function', { filter: [1, () => {}] }],
      ['params[0] is a symbol', new Set([Symbol()])],
      ['params.where has a symbol as a key', { where: { [Symbol('or')]: [] } }],
      ['params.user is an instance of User', { user: new (class User {})() }],
      ['params is an instance of Tags', new (class Tags extends Set {})()],
      ['params is an instance of WeakMap', new WeakMap()],
      ['params is an object with inherited properties', Object.create({ topK: 5 })],
      ['params.filter[0] is a circular reference', cycle],
      ['levels deep', nest(limits.nesting + 1, (inner) => [inner])],
      ['params.text takes the params past the limit', { text: 'a'.repeat(limits.keyLength) }],
      ['past the limit', new Array(2 ** 32 - 1)],
      ['past the limit', nest(100, (inner) => ({ left: inner, right: inner }))],
    ].map(([message, params]) => ({ message, make: () => params })),
  )('refuses with $message', ({ message, make }) => {
    expect(() => writeParams(make())).toThrow(ArgumentError);
    expect(() => writeParams(make())).toThrow(message);
  });
});
