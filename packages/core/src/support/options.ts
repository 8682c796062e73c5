import { parse as parseDuration } from '@lukeed/ms';
import { ArgumentError } from './errors.js';
import { limits } from './limits.js';

/** Milliseconds, or a string such as `'90s'`, `'5m'`, `'1h'` or `'7d'`. */
export type Duration = number | string;
/** Bytes, or a string such as `'512kB'`, `'64MB'` or `'1GB'`. Units are powers of 1,024. */
export type Size = number | string;

/** Checks one option and gives its parsed form, or throws an error that names it. */
export type Check<T> = (value: unknown, name: string) => T;
export type Checks = Record<string, Check<unknown>>;
export type Checked<C extends Checks> = { [K in keyof C]?: ReturnType<C[K]> };

function describe(value: unknown): string {
  // A connection URL given in the wrong place may hold a password.
  if (typeof value === 'string')
    return value.includes('@') ? 'that text' : JSON.stringify(value.slice(0, 40));
  if (Array.isArray(value)) return value.length > 0 ? 'that array' : 'an empty array';
  if (typeof value === 'function') return 'a function';
  return typeof value === 'object' && value !== null ? 'that object' : String(value);
}

export function refuse(name: string, expected: string, value: unknown): never {
  throw new ArgumentError(`${name} must be ${expected}, not ${describe(value)}.`);
}

export function withinLimit(name: string, count: number, limit: number, unit: string): void {
  if (count > limit) throw new ArgumentError(`${name} has ${count} ${unit}; the limit is ${limit}.`);
}

/** For these an unset variable would merge tenants, or cut a process off from the others. */
const NEVER_UNDEFINED = new Set(['scope', 'redis']);

/** Checks an options object, and copies each parsed option into `into`. `undefined` means "not given". */
export function checkOptions<C extends Checks, T extends object = Checked<C>>(
  input: unknown,
  checks: C,
  owner = '',
  into = {} as T,
): T {
  if (input === undefined) return into;
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    refuse(owner || 'options', 'an object', input);
  }
  for (const key in input) {
    const name = owner ? `${owner}.${key}` : key;
    if (!Object.hasOwn(checks, key)) {
      throw new ArgumentError(`Unknown option ${name}. Use one of: ${Object.keys(checks).join(', ')}.`);
    }
    const value = (input as Record<string, unknown>)[key];
    if (value === undefined && !NEVER_UNDEFINED.has(key)) continue;
    (into as Record<string, unknown>)[key] = (checks[key] as Check<unknown>)(value, name);
  }
  return into;
}

/** A nested options object, or `false` to leave that part out. */
export const sectionOrFalse =
  <C extends Checks>(checks: C): Check<Checked<C> | false> =>
  (value, name) =>
    value === false ? false : checkOptions(value, checks, name);

export const duration: Check<number> = (value, name) => {
  // The parser ignores case, so it would read "5M" (months? megabytes?) as minutes.
  const parsed = typeof value === 'string' && !/[A-Z]/.test(value) ? parseDuration(value) : value;
  if (typeof parsed === 'number' && parsed >= 0) return parsed;
  return refuse(name, "milliseconds (0 or more) or a duration such as '90s', '5m' or '1h'", value);
};

export const positiveDuration: Check<number> = (value, name) =>
  duration(value, name) || refuse(name, 'longer than 0', value);

export const size: Check<number> = (value, name) => {
  const match = typeof value === 'string' && /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b$/i.exec(value);
  const bytes = match ? Number(match[1]) * 1024 ** ' kmgt'.indexOf(match[2]?.toLowerCase() ?? ' ') : value;
  if (typeof bytes === 'number' && bytes >= 1) return Math.floor(bytes);
  return refuse(name, "bytes (1 or more) or a size such as '64MB'", value);
};

export const countFrom =
  (least: number): Check<number> =>
  (value, name) =>
    typeof value === 'number' && value >= least && Math.floor(value) === value
      ? value
      : refuse(name, `a whole number, ${least} or more`, value);

export const positive: Check<number> = (value, name) =>
  typeof value === 'number' && value > 0 ? value : refuse(name, 'a number above 0', value);

export const fraction: Check<number> = (value, name) =>
  typeof value === 'number' && value >= 0 && value <= 1 ? value : refuse(name, 'from 0 to 1', value);

export const flag: Check<boolean> = (value, name) =>
  typeof value === 'boolean' ? value : refuse(name, 'true or false', value);

export const label: Check<string> = (value, name) => {
  if (typeof value !== 'string' || value === '') refuse(name, 'a non-empty string', value);
  withinLimit(name, value.length, limits.nameLength, 'characters');
  return value;
};

export const oneOf =
  <const T extends string>(...choices: T[]): Check<T> =>
  (value, name) =>
    choices.includes(value as T) ? (value as T) : refuse(name, `one of '${choices.join("', '")}'`, value);

export const callback = <F>(value: unknown, name: string): F =>
  typeof value === 'function' ? (value as F) : refuse(name, 'a function', value);

/** An object that has all of an interface's methods. */
export const implementing =
  <T>(...methods: (keyof T & string)[]): Check<T> =>
  (value, name) =>
    methods.every((method) => typeof (value as T | null | undefined)?.[method] === 'function')
      ? (value as T)
      : refuse(name, `an object with the methods ${methods.join(', ')}`, value);
