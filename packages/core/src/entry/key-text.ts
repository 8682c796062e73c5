import { ArgumentError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { portablePlatform } from '../support/platform.js';
import { bytesOf, describeInstance, isPlain, kindOf, Obstacle } from './inspect.js';

/** Words between single spaces, of characters that NFC leaves alone: ASCII, and common Han with its punctuation. */
const TIDY =
  /^[!-~\u3001-\u3011\u4e00-\u9fff\uff01-\uff5e]+(?: [!-~\u3001-\u3011\u4e00-\u9fff\uff01-\uff5e]+)*$/;
/** That pattern needs stack for each word. */
const LONGEST_TIDY = 10_000;

/** NFC, trimmed, white space collapsed, lower-cased. */
export function normalizeQuery(query: string): string {
  const isTidy = query.length <= LONGEST_TIDY && TIDY.test(query);
  return (
    isTidy
      ? query
      : query
          .normalize()
          .trim()
          .replace(/\s{2,}|[^\S ]/g, ' ')
  ).toLowerCase();
}

/**
 * A text that two params share only if they are equal, whatever the order of their properties and members.
 * None is the start of another, so more can follow it. It has no lone surrogates, so it survives UTF-8.
 */
export function writeParams(params: unknown): string {
  try {
    return write(params, 0, limits.keyLength);
  } catch (thrown) {
    const obstacle = Obstacle.from(thrown);
    throw new ArgumentError(`Cannot make a cache key: ${obstacle.explain('params')}.`, obstacle.errorOptions);
  }
}

function checkRoom(length: number, room: number): void {
  if (length > room) throw new Obstacle(`takes the params past the limit of ${limits.keyLength} characters`);
}

/** `room` is how many characters are left, which bounds the work however often one object is reached. */
function write(value: unknown, depth: number, room: number): string {
  const text = writeUnchecked(value, depth, room);
  checkRoom(text.length, room);
  return text;
}

function writeUnchecked(value: unknown, depth: number, room: number): string {
  if (typeof value === 'number') return Object.is(value, -0) ? '-0;' : `${value};`;
  if (typeof value === 'string') return quote(value, room);
  if (typeof value === 'object' && value !== null) return writeObject(value, depth + 1, room);
  if (typeof value === 'bigint') return `${value.toString(16)}n;`;
  if (typeof value === 'function' || typeof value === 'symbol') throw new Obstacle(`is a ${typeof value}`);
  return `${value};`;
}

const NEEDS_ESCAPE = /["\\\ud800-\udfff]/;

function quote(text: string, room: number): string {
  checkRoom(text.length, room);
  return NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

function writeObject(value: object, depth: number, room: number): string {
  if (depth > limits.nesting) throw new Obstacle(`is nested more than ${limits.nesting} levels deep`);
  if (Array.isArray(value)) return `[${writeMembers(value, depth, room).join('')}]`;
  if (isPlain(value)) return writeProperties(value as Record<string, unknown>, depth, room);
  const kind = kindOf(value);
  if (ArrayBuffer.isView(value) || kind === 'ArrayBuffer') {
    const bytes = ArrayBuffer.isView(value) ? bytesOf(value) : new Uint8Array(value as ArrayBuffer);
    checkRoom(bytes.length, room);
    // Copied because a decoder may refuse shared memory.
    return `${kind}(${bytes.length}:${portablePlatform.readLatin1(bytes.slice(), 0, bytes.length)})`;
  }
  // A subclass is as opaque as any other class.
  if (Object.getPrototypeOf(value).constructor?.name === kind) {
    if (kind === 'Date') return `Date(${(value as Date).getTime()})`;
    if (kind === 'RegExp') return `RegExp(${quote(String(value), room)})`;
    if (kind === 'Set' || kind === 'Map') {
      const members = writeMembers(value as Iterable<unknown>, depth, room);
      return `${kind}(${members.sort().join('')})`;
    }
  }
  throw new Obstacle(`is ${describeInstance(value)}, which may hold hidden state; pass plain data instead`);
}

function writeMembers(members: Iterable<unknown>, depth: number, room: number): string[] {
  const texts: string[] = [];
  let left = room;
  try {
    for (const member of members) {
      const text = write(member, depth, left);
      left -= text.length;
      texts.push(text);
    }
  } catch (thrown) {
    throw Obstacle.from(thrown).within(members, texts.length);
  }
  return texts;
}

function writeProperties(object: Record<string, unknown>, depth: number, room: number): string {
  // Some query builders keep their operators under symbols. Skipping those would merge different filters.
  for (const symbol of Object.getOwnPropertySymbols(object)) {
    if (Object.prototype.propertyIsEnumerable.call(object, symbol))
      throw new Obstacle('has a symbol as a key');
  }
  let text = '{';
  for (const key of sorted(Object.keys(object))) {
    try {
      const value = object[key];
      if (value === undefined) continue;
      text += quote(key, room);
      text += write(value, depth, room - text.length);
    } catch (thrown) {
      throw Obstacle.from(thrown).within(object, key);
    }
  }
  return `${text}}`;
}

/** Sorts in place. For a handful of keys, insertion takes less time than `sort` needs to start. */
function sorted(keys: string[]): string[] {
  if (keys.length > 12) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next] as string;
    let at = next;
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string;
    keys[at] = key;
  }
  return keys;
}
