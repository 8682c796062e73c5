import fc from 'fast-check';

const codeUnit = fc.nat(0xffff).map((code) => String.fromCharCode(code));
const awkward = fc.constantFrom(...'\0\x80\x9fé’中😀\ufeff\ufffd"\\', '\ud800', '\udc00');

export const anyText = fc.oneof(
  fc.string(),
  fc.string({ unit: codeUnit }),
  fc.string({ unit: awkward }),
  fc.string({ unit: fc.oneof(awkward, fc.lorem({ maxCount: 20 })) }),
);

const anyKey = fc.oneof(
  fc.constantFrom('id', 'text', '', '1', '__proto__', 'constructor', 'toString'),
  anyText,
);

/** Everything that can be stored. */
export const anyValue = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4, depthSize: 'medium' },
    fc.oneof(anyText, fc.constantFrom(undefined, null, true, false), fc.integer(), fc.double(), fc.bigInt()),
    fc.oneof(
      fc.date(),
      fc.array(fc.double(), { maxLength: 20, size: 'max' }),
      fc.int8Array(),
      fc.uint8Array(),
      fc.uint8ClampedArray(),
      fc.int16Array(),
      fc.uint16Array(),
      fc.int32Array(),
      fc.uint32Array(),
      fc.bigInt64Array(),
      fc.bigUint64Array(),
      fc.float32Array(),
      fc.float64Array(),
    ),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.array(fc.tuple(anyKey, tie('value')), { maxLength: 5 }).map(Object.fromEntries),
    fc.oneof(
      fc.array(tie('value'), { maxLength: 3 }).map((members) => new Set(members)),
      fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
    ),
  ),
})).value;

function partsOf(object) {
  if (object instanceof Date) return [object.getTime()];
  if (object instanceof ArrayBuffer) return [...new Uint8Array(object)];
  if (object instanceof DataView)
    return [...new Uint8Array(object.buffer, object.byteOffset, object.byteLength)];
  if (object instanceof Map) return [...object].flat();
  return Symbol.iterator in object ? [...object] : Object.entries(object).flat();
}

const isObject = (value) => typeof value === 'object' && value !== null;

/** Stricter than `toEqual`: order counts, and so do the prototype and a `__proto__` key. */
export function spellOut(value) {
  if (typeof value === 'string') return JSON.stringify(value);
  if (!isObject(value)) return Object.is(value, -0) ? '-0' : `${typeof value} ${value}`;
  return `${Object.getPrototypeOf(value).constructor.name}(${partsOf(value).map(spellOut)})`;
}

/** Every object that the value reaches, with the buffers behind views. */
export function objectsIn(value) {
  if (!isObject(value)) return [];
  return ArrayBuffer.isView(value) ? [value, value.buffer] : [value, ...partsOf(value).flatMap(objectsIn)];
}

export const nest = (levels, wrap) => Array.from({ length: levels }).reduce(wrap, 1);
