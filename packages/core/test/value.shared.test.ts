import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { copyValue, decodeValue, encodeValue, freezeValue, prepareValue } from '../src/entry/value/index.js';
import { UnstorableError } from '../src/support/errors.js';
import { limits } from '../src/support/limits.js';
import { portablePlatform } from '../src/support/platform.js';
import { anyValue, nest, objectsIn, spellOut } from './support/values.js';

const seeded = { seed: 1, numRuns: 500 };
const encode = (value) => encodeValue(value, portablePlatform);
const decode = (bytes) => decodeValue(bytes, 0, portablePlatform);
const roundTrip = (value) => decode(encode(value));

describe('a round trip', () => {
  test('keeps types, order and every character', () => {
    fc.assert(
      fc.property(anyValue, (value) => {
        expect(spellOut(roundTrip(value))).toEqual(spellOut(value));
      }),
      seeded,
    );
  });

  test('works behind a header at any alignment, and leaves no tie to the bytes', () => {
    fc.assert(
      fc.property(anyValue, fc.nat(9), fc.nat(7), (value, reserve, offset) => {
        const prepared = prepareValue(value);
        const view = new Uint8Array(offset + reserve + prepared.size + 3).subarray(offset, -3);
        prepared.finish(portablePlatform, view, reserve);
        const decoded = decodeValue(view.fill(0xff, 0, reserve), reserve, portablePlatform);
        view.fill(0);
        expect(spellOut(decoded)).toEqual(spellOut(value));
      }),
      seeded,
    );
  });

  const manyKeys = Array.from({ length: 100 }, (_, index) => [`key${index}`, index]);
  const large = Array.from({ length: 20_000 }, (_, index) => ({ index }));
  test.each([
    ['a leading BOM', '\ufeff中文中文'],
    ['lone surrogates', ['中文中文\ud800', '\udc00中文\ufffd中文\ud800\ud800']],
    ['every Latin-1 character', String.fromCharCode(...Array(256).keys())],
    ['edge numbers', [0, -0, Number.NaN, -1, 127, 128, 2 ** 30 - 1, 2 ** 30, 2 ** 32, Number.MIN_VALUE]],
    ['floats with a stranger at the end', [...Array(20).fill(0.5), '1']],
    ['an invalid date', new Date(Number.NaN)],
    ['part of a buffer', new Float32Array([1, 2, 3, 4]).subarray(1, 3)],
    ['raw memory', [Uint8Array.of(1, 2).buffer, new DataView(Uint8Array.of(1, 2, 3).buffer, 1)]],
    ['__proto__ among many keys', Object.fromEntries([...manyKeys, ['__proto__', { admin: true }]])],
    ['more shapes than are cached', Array.from({ length: 9000 }, (_, index) => ({ [`key${index}`]: index }))],
    ['a large object reached several times', [large, large, { large }, large]],
    ['the deepest nesting', nest(limits.nesting, (inner) => ({ inner }))],
  ])('keeps %s', (_, value) => {
    expect(spellOut(roundTrip(value))).toBe(spellOut(value));
    expect(spellOut(copyValue(roundTrip(value)))).toBe(spellOut(value));
  });

  test('turns a class instance into plain data, and a hole into undefined', () => {
    class Chunk {
      text = 'a';
      shout() {}
    }
    expect(roundTrip([new Chunk(), new Array(1)])).toStrictEqual([{ text: 'a' }, [undefined]]);
  });

  test('survives a getter that encodes, or that changes its collection', () => {
    const set = new Set();
    set.add({
      before: 'a',
      get inner() {
        set.add('late');
        return roundTrip({ other: 'b' });
      },
    });
    expect(roundTrip(set)).toEqual(new Set([{ before: 'a', inner: { other: 'b' } }]));
  });
});

describe('the bytes', () => {
  test('follow the stored layout', () => {
    const bytes = encode([{ a: 'it’s' }, { a: '中文字' }, 300, 0.5]);
    const structure = [11, 4, 16, 6, 5, 8, 1, 2, 0x99, 0x40, 1, 17, 0, 7, 3, 4, 0xac, 2];
    const half = [5, 0, 0, 0, 0, 0, 0, 0xe0, 0x3f];
    const pools = [...new TextEncoder().encode('["a"]its'), 0x2d, 0x4e, 0x87, 0x65, 0x57, 0x5b];
    expect([...bytes]).toEqual([8, 0, 0, 0, 3, 0, 0, 0, ...structure, ...half, ...pools]);
  });

  test('are about one for each character of English, and two for Chinese', () => {
    const english = 'The café’s owner said that the rest of this sentence is quite ordinary. '.repeat(20);
    expect(encode(english).length).toBeLessThan(english.length * 1.05);
    expect(encode('检索增强生成'.repeat(200)).length).toBeLessThan(1200 * 2.05);
  });
});

describe('encoding refuses', () => {
  class Secret {
    #state = 1;
    get state() {
      return this.#state;
    }
  }

  test.each([
    ['a function', () => {}],
    ['a symbol', Symbol()],
    ['an instance of Promise', Promise.resolve()],
    ['an instance of WeakMap', new WeakMap()],
    ['an instance of TypeError', Object.assign(new TypeError('no'), { code: 1 })],
    ['an instance of RegExp', /a/],
    ['an instance of URL', new URL('https://example.com')],
    ['an instance of String', Object('boxed')],
    ['an instance of Secret', new Secret()],
  ])('%s, and says where', (what, culprit) => {
    const attempt = () => encode([0, { meta: { 'a b': culprit } }]);
    expect(attempt).toThrow(UnstorableError);
    expect(attempt).toThrow(`value[1].meta["a b"] is ${what}`);
  });

  test('a cycle', () => {
    const parent = { children: [] };
    parent.children.push({ parent });
    expect(() => encode({ parent })).toThrow('value.parent.children[0].parent is a circular reference');
  });

  test('a getter that throws, and then works as before', () => {
    const cause = new Error('not loaded');
    const value = Object.defineProperty({ a: 'a' }, 'lazy', { enumerable: true, get: () => raise(cause) });
    expect(() => encode(value)).toThrow(expect.objectContaining({ code: 'UNSTORABLE', cause }));
    expect(roundTrip({ b: 'b' })).toEqual({ b: 'b' });
  });

  test.each([
    ['long text', () => 'a'.repeat(limits.valueBytes)],
    ['long wide text', () => '中'.repeat(limits.valueBytes / 2)],
    ['a large typed array', () => new Uint8Array(limits.valueBytes)],
    ['a huge sparse array', () => new Array(2 ** 32 - 1)],
    ['arrays that double', () => nest(100, (inner) => [inner, inner])],
    ['objects that double', () => nest(100, (inner) => ({ left: inner, right: inner }))],
  ])('%s past the size limit', (_, make) => {
    expect(() => encode(make())).toThrow(`past the limit of ${limits.valueBytes} bytes`);
  });

  test('nothing that is just within the size limit', () => {
    expect(encode('a'.repeat(limits.valueBytes - 13)).length).toBe(limits.valueBytes);
  });

  test('one level too many', () => {
    expect(() => encode(nest(limits.nesting + 1, (inner) => [inner]))).toThrow('levels deep');
  });
});

function raise(error) {
  throw error;
}

describe('decoding', () => {
  test('refuses a value that is cut short', () => {
    fc.assert(
      fc.property(anyValue, fc.nat(), (value, cut) => {
        const bytes = encode(value);
        expect(() => decode(bytes.subarray(0, cut % bytes.length))).toThrow();
      }),
      seeded,
    );
  });

  test('gives an error or a small, well-formed value for altered bytes', () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(20), fc.nat(255))), {
      minLength: 1,
      maxLength: 4,
    });
    fc.assert(
      fc.property(anyValue, edits, (value, changes) => {
        const bytes = encode(value);
        for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
        let decoded: unknown;
        try {
          decoded = decode(bytes);
        } catch (error) {
          return error instanceof Error;
        }
        return encode(decoded).length < 10 * bytes.length;
      }),
      { ...seeded, numRuns: 3000 },
    );
  });

  const huge = [0xff, 0xff, 0xff, 0xff, 0x07];
  test.each([
    ...[8, 11, 12, 13, 14, 17, 18].map((tag) => [`a huge count after tag ${tag}`, [tag, ...huge]]),
    ['a huge typed array', [15, 3, ...huge]],
    ['endless nesting', [...Array(50_000).fill([11, 1]).flat(), 0]],
    ['an unknown tag', [200]],
    ['bytes left over', [0, 0]],
  ])('refuses %s', (_, structure) => {
    expect(() => decode(Uint8Array.from([...Array(8).fill(0), ...structure]))).toThrow('damaged');
  });
});

test('a copy is equal and shares no object', () => {
  fc.assert(
    fc.property(anyValue, (value) => {
      const decoded = roundTrip(value);
      const copy = copyValue(decoded);
      const originals = new Set(objectsIn(decoded));
      expect(spellOut(copy)).toEqual(spellOut(value));
      expect(objectsIn(copy).filter((object) => originals.has(object))).toEqual([]);
    }),
    seeded,
  );
});

test('freezing reaches every array and plain object, and tells whether anything else is left', () => {
  const canFreeze = (object) => Array.isArray(object) || Object.getPrototypeOf(object) === Object.prototype;
  fc.assert(
    fc.property(anyValue, (value) => {
      const decoded = roundTrip(value);
      const objects = objectsIn(decoded);
      expect(freezeValue(decoded)).toBe(objects.every(canFreeze));
      expect(objects.filter(canFreeze).every(Object.isFrozen)).toBe(true);
      expect(spellOut(copyValue(decoded))).toEqual(spellOut(value));
    }),
    seeded,
  );
});
