import { limits } from '@ragtier/core';
import {
  checkScope,
  keyOf,
  keyPrefix,
  NO_SCOPE,
  normalizeQuery,
  size,
  writeParams,
} from '@ragtier/core/backend';
import { formatCount } from '../../cli/format.js';
import { meanOf, type Trace, TraceBuilder } from '../trace.js';
import { plain, type Row } from './columns.js';
import { excerpt, RowError } from './errors.js';
import { type Format, type LayoutOptions, layoutOf } from './layout.js';
import { linesOf, lookAhead } from './lines.js';
import { readRows, type Used } from './rows.js';
import { type DateOrder, TimeColumn, type TimeUnit } from './times.js';

export interface LogOptions extends LayoutOptions {
  readonly encoding: string;
  readonly dateOrder?: DateOrder;
  readonly timeUnit?: TimeUnit;
  /** Requests a second, for a log without times. */
  readonly rate: number;
  /** For a request without a size. */
  readonly resultBytes: number;
}

export interface Log {
  readonly trace: Trace;
  readonly format: Format;
  readonly columns: Used;
  /** Rows without a query. */
  readonly skipped: number;
  /** What was assumed, or looks wrong. */
  readonly notes: readonly string[];
}

/** How many lines are searched for a header. */
const OPENING_LINES = 50;
const PREFIX = keyPrefix('retriever', 'search');
const NO_PARAMS = writeParams({});

/** Empty where the log has no value. */
function textOf(value: unknown, name: string): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '').trim();
  throw new RowError(
    `the ${name} is ${excerpt(JSON.stringify(value))}. Give --${name}-column a path to a field inside it, as in ${name}.text.`,
  );
}

function bytesOf(text: string): number | undefined {
  if (/^(|-|null|n\/?a|nan|\\n)$/i.test(text)) return undefined;
  // Bytes come whole, so 1,234 and 1.234 can only be grouped digits. But 512.000 may be 512.
  const isGrouped = /^[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*$/.test(text) && !/^\d+\.000$/.test(text);
  const digits = isGrouped ? text.replace(/\D/g, '') : text.replace(/[.,]00?$/, '');
  if (/^\d+$/.test(digits)) return Math.min(Number(digits), 2 ** 31);
  if (/^\d(\.\d+)?e\+?\d+$/i.test(text)) return Math.min(Math.round(Number(text)), 2 ** 31);
  if (/^\d+(\.\d+)? ?([kmg]i?)?b$/i.test(text)) return Math.min(size(text, 'The size'), 2 ** 31);
  throw new RowError(
    `the size ${excerpt(text)} is not a whole number of bytes. Choose another --size-column (or none).`,
  );
}

/** Notices two names that differ only in case, accents or punctuation, among the first it is given. */
class Spellings {
  alike: string | undefined;
  readonly #seen = new Set<string>();
  readonly #byLetters = new Map<string, string>();

  add(name: string): void {
    if (this.#seen.size >= 10_000 || this.#seen.has(name)) return;
    this.#seen.add(name);
    const letters = plain(name.normalize('NFKD'));
    const other = this.#byLetters.get(letters);
    if (other !== undefined) this.alike ??= `${excerpt(other)} and ${excerpt(name)}`;
    this.#byLetters.set(letters, name);
  }
}

/** Streams a log into a trace, under the keys that a retriever would use. */
export async function readLog(
  source: AsyncIterable<Buffer>,
  fileName: string,
  options: LogOptions,
  onProgress: (step: string) => void,
): Promise<Log> {
  const { start, whole } = await lookAhead(
    linesOf(source, options.encoding),
    (seen) => seen.flat().length >= OPENING_LINES,
  );
  const layout = layoutOf(start.flat().slice(0, OPENING_LINES), fileName, options);
  const builder = new TraceBuilder();
  const times = new TimeColumn(options.dateOrder, options.timeUnit);
  const spellings = new Spellings();
  let skipped = 0;

  function take(row: Row, line: number): void {
    const query = normalizeQuery(textOf(row.query, 'query'));
    if (query === '') return void skipped++;
    if (query.length > limits.keyLength) throw new RowError('the query is longer than a cache accepts.');
    const time = textOf(row.time, 'time');
    if (builder.requests > 0 && (time !== '') !== times.length > 0) {
      throw new RowError(
        `it has ${time ? 'a' : 'no'} time, unlike the lines before it. To ignore times, pass --time-column none.`,
      );
    }
    if (time !== '') times.add(time, line);
    const scope = Array.isArray(row.scope) ? row.scope.map(String) : textOf(row.scope, 'scope');
    if (scope.length > 0) spellings.add(String(scope));
    const key = keyOf(
      PREFIX,
      scope.length > 0 ? checkScope(scope, 'the scope') : NO_SCOPE,
      NO_PARAMS + query,
    );
    builder.add(key, bytesOf(textOf(row.size, 'size')) ?? options.resultBytes);
    if (builder.requests % 50_000 === 0) onProgress(`Reading: ${formatCount(builder.requests)} requests`);
  }

  const columns = await readRows(whole, layout, options.columns, take);
  if (builder.requests === 0) throw new Error('there are no queries in it.');
  const evenly = () => new Float64Array(builder.requests).map((_, index) => (index * 1000) / options.rate);
  const trace = builder.finish(times.length > 0 ? times.finish() : evenly());
  const notes = [
    times.length === 0 && `The log has no times, so requests come at ${options.rate} a second (--rate).`,
    times.length > 0 &&
      !times.hasTimeOfDay &&
      'The log has dates but no times of day, so a ttl under a day looks better than it is.',
    !columns.size &&
      `The log has no sizes, so each result counts as ${formatCount(options.resultBytes)} bytes (--result-size).`,
    columns.size &&
      meanOf(trace.sizes) < 100 &&
      'The sizes are very small. If they are not bytes, pass --size-column none.',
    spellings.alike && `The scopes ${spellings.alike} look alike, but share no results here or in a cache.`,
    skipped > 0 && `Rows without a query were left out: ${formatCount(skipped)}.`,
  ].filter((note) => typeof note === 'string');
  return { trace, format: layout.format, columns, skipped, notes };
}
