/** The keys of an object, ready for building many like it. */
export interface Shape {
  readonly keys: readonly string[];
  /** Whether a key is also on `Object.prototype`, where plain assignment could meet a setter or a frozen property. */
  readonly shadows: boolean;
}

/** Bounds the cache by the length of its texts, so neither many shapes nor long keys can make it grow. */
const CACHED_CHARACTERS = 2 ** 16;

const cache = new Map<string, Shape>();
let cachedCharacters = 0;

/** Reads a JSON array of keys. Most values have the same few shapes, so they are kept. */
export function shapeOf(text: string): Shape {
  return cache.get(text) ?? parse(text);
}

function parse(text: string): Shape {
  const keys: string[] = JSON.parse(text);
  if (!Array.isArray(keys)) throw new Error('The stored value is damaged.');
  const shape = { keys, shadows: keys.some((key) => key in Object.prototype) };
  if (text.length > CACHED_CHARACTERS / 16) return shape;
  if (cachedCharacters > CACHED_CHARACTERS) {
    cache.clear();
    cachedCharacters = 0;
  }
  cachedCharacters += text.length;
  // `text` is a slice, and keeping it would keep all the text of the value it came from.
  cache.set(JSON.stringify(keys), shape);
  return shape;
}
