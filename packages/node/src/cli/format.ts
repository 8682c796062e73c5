export const formatCount = (count: number): string => count.toLocaleString('en-US');

export const formatShare = (share: number): string => `${(share * 100).toFixed(1)}%`;

type Units = readonly (readonly [name: string, size: number])[];

const SIZES: Units = [
  ['GB', 2 ** 30],
  ['MB', 2 ** 20],
  ['kB', 2 ** 10],
  ['B', 1],
];
const DURATIONS: Units = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
];

/** In the largest unit that suits: one that the amount reaches or, if it must be exact, is a multiple of. */
function inUnits(amount: number, units: Units, exact: boolean, gap = ''): string {
  const suits = ([, size]: Units[number]) => amount >= size && (!exact || amount % size === 0);
  const [name, size] = units.find(suits) ?? (units.at(-1) as Units[number]);
  return `${exact ? amount / size : Number((amount / size).toFixed(1))}${gap}${name}`;
}

export const formatBytes = (bytes: number): string => inUnits(bytes, SIZES, false, ' ');

/** As `createCache` takes it. */
export const sizeOption = (bytes: number): string => inUnits(bytes, SIZES, true);

export const formatDuration = (ms: number, exact = false): string =>
  Number.isFinite(ms) ? inUnits(ms, DURATIONS, exact) : 'forever';

/** Characters that a terminal would obey, or that reorder the text around them. Line feeds are spared. */
const UNSAFE = /[^\P{Cc}\n]|[\p{Bidi_Control}\u2028\u2029]/gu;

/** Text that a terminal only shows. JSON stays the same JSON. */
export const inert = (text: string): string =>
  text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** For a user's text within a line, which must not start a line of its own. */
export const oneLine = (text: string): string => text.replaceAll('\n', '\\n');

/** Lines up rows in columns: the first `leftColumns` to the left, the rest to the right. */
export function table(rows: readonly (readonly string[])[], leftColumns = 1): string {
  const cells = rows.map((row) => row.map((cell) => inert(oneLine(cell))));
  const pad = (cell: string, column: number) => {
    const width = Math.max(...cells.map((row) => row[column]?.length ?? 0));
    return column < leftColumns ? cell.padEnd(width) : cell.padStart(width);
  };
  return cells.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd()).join('\n');
}

/** A replacer, under which what JSON lacks becomes `{ "$type": …, "value": … }`. */
function tag(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  const value = this[key];
  const tagged = (inner: unknown) => ({ $type: Object(value).constructor.name, value: inner });
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    return tagged(String(value));
  if (value instanceof Date) return tagged(converted);
  if (value instanceof ArrayBuffer) return tagged(Array.from(new Uint8Array(value)));
  if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value))
    return tagged(Array.from(value as Iterable<unknown>));
  return converted;
}

export const toJson = (data: unknown): string => JSON.stringify(data, tag, 2);

/** A cached value as plain JSON data. Here `undefined` is content; in a report it is a field left out. */
export function plainValue(value: unknown): unknown {
  function tagAll(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    return converted === undefined ? { $type: 'undefined' } : tag.call(this, key, converted);
  }
  return JSON.parse(JSON.stringify(value, tagAll));
}
