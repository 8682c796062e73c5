// These functions take only what `decodeValue` gave or `writeParams` accepted: a tree of known types, with no getters and no cycles.

type Properties = Record<string, unknown>;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** A deep copy that shares nothing mutable with the original. */
export function copyValue<T>(decoded: T): T {
  return isObject(decoded) ? (copyObject(decoded) as T) : decoded;
}

function copyObject(source: object): object {
  if (Array.isArray(source)) return copyArray(source);
  // The quickest test for the usual case. An object with a key of this name arrives by the last line instead.
  if (source.constructor === Object) return copyProperties(source as Properties);
  if (source instanceof Date) return new Date(source.getTime());
  if (source instanceof DataView) return new DataView(source.buffer.slice(0));
  if (source instanceof ArrayBuffer) return source.slice(0);
  // A Node `Buffer`'s own `slice` does not copy.
  if (ArrayBuffer.isView(source)) return Uint8Array.prototype.slice.call(source);
  if (source instanceof RegExp) return new RegExp(source);
  if (source instanceof Set) return new Set(copyArray([...source]));
  if (source instanceof Map) return new Map(copyArray([...source]) as [unknown, unknown][]);
  return copyProperties(source as Properties);
}

/** Apart from the loop below, which meets every kind of array and would make V8 box a vector's numbers. */
function holdsOnlyNumbers(list: unknown[]): boolean {
  for (let index = 0; index < list.length; index++) if (typeof list[index] !== 'number') return false;
  return true;
}

function copyArray(source: unknown[]): unknown[] {
  const copy = source.slice();
  if (copy.length >= 32 && typeof copy.at(0) === 'number' && holdsOnlyNumbers(copy)) return copy;
  for (let index = 0; index < copy.length; index++) {
    const item = copy[index];
    if (isObject(item)) copy[index] = copyObject(item);
  }
  return copy;
}

function copyProperties(source: Properties): Properties {
  // Spreading clones the layout in one step, and makes `__proto__` an own key that is then safe to assign.
  const copy = { ...source };
  for (const key in source) {
    const item = source[key];
    if (isObject(item) && Object.hasOwn(source, key)) copy[key] = copyObject(item);
  }
  return copy;
}

/** Freezes all that can be frozen. False if something can still be changed: a Map, Set, Date or binary data. */
export function freezeValue(decoded: unknown): boolean {
  if (!isObject(decoded)) return true;
  if (decoded instanceof Map || decoded instanceof Set) {
    for (const member of decoded) freezeValue(member);
    return false;
  }
  const isArray = Array.isArray(decoded);
  if (!isArray && Object.getPrototypeOf(decoded) !== Object.prototype) return false;
  let isImmutable = true;
  for (const item of isArray ? decoded : Object.values(decoded))
    isImmutable = freezeValue(item) && isImmutable;
  Object.freeze(decoded);
  return isImmutable;
}

/** About how many bytes a value takes on the heap, besides the contents of its strings and buffers. */
export function weighValue(decoded: unknown): number {
  if (!isObject(decoded)) return typeof decoded === 'number' ? 8 : 24;
  const isList = Array.isArray(decoded) || decoded instanceof Map || decoded instanceof Set;
  if (!isList && Object.getPrototypeOf(decoded) !== Object.prototype) return 250;
  const slot = Array.isArray(decoded) ? 8 : 32;
  let bytes = 56;
  for (const item of isList ? decoded : Object.values(decoded)) bytes += slot + weighValue(item);
  return bytes;
}
