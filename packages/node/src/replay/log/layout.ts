import { parse } from 'csv-parse/sync';
import { type Choices, findName, ROLES, type Role } from './columns.js';
import { atLine, excerpt } from './errors.js';

export const FORMATS = ['text', 'csv', 'tsv', 'jsonl'] as const;
export type Format = (typeof FORMATS)[number];

export interface LayoutOptions {
  readonly format?: Format;
  readonly delimiter?: string;
  /** The first line is data, and columns are chosen by number. */
  readonly noHeader?: boolean;
  readonly columns: Choices;
}

export interface TableLayout {
  readonly format: 'csv' | 'tsv';
  readonly delimiter: string;
  readonly header: readonly string[];
  /** How many lines come before the data: titles, comments and the header. */
  readonly skip: number;
}

export type Layout = TableLayout | { readonly format: 'text' } | { readonly format: 'jsonl' };

const DELIMITERS = [',', '\t', ';', '|'];
const BY_EXTENSION: Record<string, Format> = {
  csv: 'csv',
  tsv: 'tsv',
  tab: 'tsv',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  json: 'jsonl',
};
const TIME = /\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d|^\d{10,}(\.\d+)?[,;| ]/;

function cellsOf(line: string, delimiter: string): string[] {
  try {
    return parse(line, { delimiter, relax_quotes: true, trim: true })[0] ?? [];
  } catch {
    return [line];
  }
}

/** Each of the first lines as a header, split by whichever delimiter gives it the most columns. */
function candidates(
  lines: readonly string[],
  format: Format | undefined,
  options: LayoutOptions,
): TableLayout[] {
  const delimiters = options.delimiter
    ? [options.delimiter]
    : format === 'tsv'
      ? ['\t', ',', ';']
      : DELIMITERS;
  return lines.flatMap((line, index) => {
    if (line.trim() === '' || /^"?sep=."?$/i.test(line)) return [];
    const splits = delimiters.map((delimiter) => ({ delimiter, header: cellsOf(line, delimiter) }));
    const widest = splits.reduce((best, split) => (split.header.length > best.header.length ? split : best));
    const isTsv = widest.delimiter === '\t' && options.format !== 'csv';
    return { ...widest, format: isTsv ? 'tsv' : 'csv', skip: index + 1 };
  });
}

function findTable(lines: readonly string[], format: Format | undefined, options: LayoutOptions) {
  const { columns } = options;
  const tables = candidates(lines, format, options);
  const [first] = tables;
  if (first && options.noHeader)
    return { ...first, header: first.header.map((_, i) => String(i + 1)), skip: first.skip - 1 };
  const has = (table: TableLayout, role: Role) =>
    !/^\d+$/.test(columns[role] ?? '') && findName(table.header, role, columns[role]) !== undefined;
  const roles = (table: TableLayout) => ROLES.filter((role) => has(table, role)).length;
  const named = tables.filter((table) => has(table, 'query')).sort((a, b) => roles(b) - roles(a));
  const isTable =
    format !== undefined || options.delimiter !== undefined || Object.values(columns).some(Boolean);
  // A title or a query may hold the word "search" too, but the lines after it are not as wide as it is.
  const fits = (table: TableLayout) =>
    table.header.filter(Boolean).length > 1 &&
    tables.filter(({ skip, header }) => skip > table.skip && header.length >= table.header.length).length >=
      tables.filter(({ skip }) => skip > table.skip).length / 2;
  const wide = named.find((table) => fits(table) && (isTable || table === first || has(table, 'time')));
  if (wide || !isTable) return wide ?? (/^query$/i.test(first?.header.join() ?? '') ? first : undefined);
  return named[0] ?? first;
}

/** Works out the format from the options, the file's name and its first lines. It refuses what looks misread. */
export function layoutOf(lines: readonly string[], fileName: string, options: LayoutOptions): Layout {
  const extension = /\.(\w+)(?:\.gz)?$/.exec(fileName.toLowerCase())?.[1] ?? '';
  const format =
    options.format ?? (Object.hasOwn(BY_EXTENSION, extension) ? BY_EXTENSION[extension] : undefined);
  if (format === 'text' || format === 'jsonl') return { format };
  const filled = lines.filter((line) => line.trim() !== '');
  const [first = ''] = filled;
  if (!format && /^\s*(\[\s*)?(\{\s*("|$)|$)/.test(first) && first !== '') return { format: 'jsonl' };
  const table = findTable(lines, format, options);
  if (
    table &&
    !options.noHeader &&
    table.header.length > 1 &&
    table.header.some((name) => TIME.test(`${name},`))
  ) {
    throw atLine(
      table.skip,
      'no header was found. Name the query column with --query-column, or pass --no-header and give its number.',
    );
  }
  if (table) return table;
  // Read as queries, such lines would all differ, and the cache would seem useless.
  const structured = filled.filter((line) => line.trim().includes('\t') || TIME.test(line));
  if (structured.length > filled.length * 0.8) {
    const line = structured[0] as string;
    throw atLine(
      lines.indexOf(line) + 1,
      `${excerpt(line)} seems to hold more than a query. Choose the column with --query-column ` +
        '(a number, with --no-header), or pass --format text to take each whole line.',
    );
  }
  return { format: 'text' };
}
