/*
 * The bytes of a value. They are covered by the entry format's version: raise it with any change here.
 *
 *   u32        characters in the narrow pool
 *   u32        characters in the wide pool
 *   structure  one item: a tag byte, then what the table below says
 *   narrow     Latin-1 text
 *   wide       UTF-16 text
 *
 * Text is kept apart from the structure, so that a reader turns each pool into a string with one native call,
 * and takes every string as the next slice of it. Numbers are little-endian. A `count` is an unsigned LEB128.
 *
 *   UNDEFINED, NULL, FALSE, TRUE
 *   NATURAL     count: a whole number below 2^30
 *   FLOAT       f64
 *   NARROW      count of characters from the narrow pool
 *   WIDE        count of characters from the wide pool
 *   MIXED       count n; n times a count of narrow characters and one code unit as a count; a last count of narrow
 *               characters. This keeps English with the odd curly quote at a byte for each character.
 *   BIGINT      a string item: hexadecimal digits, after a minus sign if it is negative
 *   DATE        f64 milliseconds
 *   ARRAY, SET  count, items
 *   MAP         count, then a key item and a value item for each
 *   FLOATS      count, f64s: a plain array of numbers
 *   BINARY      count: the index in BINARY_KINDS; count of bytes; the elements
 *   NEW_SHAPE   a string item holding an object's keys as a JSON array, then an item for each key
 *   OLD_SHAPE   count: which NEW_SHAPE of this value has the keys, from 0; an item for each key
 *   DICTIONARY  count, then a string item and a value item for each: an object with too many keys for a shape
 */

export const UNDEFINED = 0;
export const NULL = 1;
export const FALSE = 2;
export const TRUE = 3;
export const NATURAL = 4;
export const FLOAT = 5;
export const NARROW = 6;
export const WIDE = 7;
export const MIXED = 8;
export const BIGINT = 9;
export const DATE = 10;
export const ARRAY = 11;
export const SET = 12;
export const MAP = 13;
export const FLOATS = 14;
export const BINARY = 15;
export const NEW_SHAPE = 16;
export const OLD_SHAPE = 17;
export const DICTIONARY = 18;

export const POOL_LENGTHS_BYTES = 8;
export const MOST_SHAPE_KEYS = 64;

/** By name, because not every runtime has them all. */
export const BINARY_KINDS = [
  'ArrayBuffer',
  'DataView',
  'Int8Array',
  'Uint8Array',
  'Uint8ClampedArray',
  'Int16Array',
  'Uint16Array',
  'Int32Array',
  'Uint32Array',
  'BigInt64Array',
  'BigUint64Array',
  'Float16Array',
  'Float32Array',
  'Float64Array',
];
