import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ArgumentError } from '@ragtier/core';
import { CsvError, parse } from 'csv-parse';
import { type Choices, findName, placeColumns, ROLES, type Role, type Row } from './columns.js';
import { atLine, excerpt, RowError } from './errors.js';
import type { Layout, TableLayout } from './layout.js';
import { LONGEST_LINE } from './lines.js';

type Lines = AsyncIterable<string[]>;
export type TakeRow = (row: Row, line: number) => void;
/** The names of the columns that were read. */
export type Used = Partial<Record<Role, string>>;

const located = (error: unknown, line: number) =>
  error instanceof RowError || error instanceof ArgumentError ? atLine(line, error.message) : error;

async function eachLine(batches: Lines, take: (text: string, line: number) => void): Promise<void> {
  let line = 0;
  for await (const batch of batches) {
    try {
      for (const text of batch) {
        line++;
        // Files that were joined end to end have a byte-order mark at each joint.
        if (text.trim() !== '') take(text.startsWith('\ufeff') ? text.slice(1) : text, line);
      }
    } catch (error) {
      throw located(error, line);
    }
  }
}

/** Most TSV has no quoting, and a query may open a quote that it never closes. So a cell ends at its tab. */
const unquoted = (cell: string) =>
  /^"(?:[^"]|"")*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell;

async function eachCsvRecord(
  batches: Lines,
  { delimiter, skip }: TableLayout,
  take: (cells: string[], line: number) => void,
) {
  let line = skip + 1;
  async function* text() {
    let toSkip = skip;
    for await (const batch of batches) {
      if (batch.length > toSkip) yield `${batch.slice(toSkip).join('\n')}\n`;
      toSkip = Math.max(0, toSkip - batch.length);
    }
  }
  const sink = new Writable({
    objectMode: true,
    write(cells: string[], _, done) {
      try {
        take(cells, line);
      } catch (error) {
        return done(located(error, line) as Error);
      }
      line++;
      for (const cell of cells) if (cell.includes('\n')) line += cell.split('\n').length - 1;
      done();
    },
  });
  const options = {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    max_record_size: LONGEST_LINE,
  };
  try {
    await pipeline(text, parse({ ...options, trim: delimiter !== '\t' }), sink);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const isOpen = error.code === 'CSV_QUOTE_NOT_CLOSED' || error.code === 'CSV_MAX_RECORD_SIZE';
    if (isOpen) throw atLine(line, 'a quote is opened and never closed.');
    throw atLine(
      skip + Number(error.lines),
      'a quote is out of place. In CSV, a field with quotes is itself quoted, and its own are doubled.',
    );
  }
}

async function readTable(
  batches: Lines,
  layout: TableLayout,
  choices: Choices,
  take: TakeRow,
): Promise<Used> {
  const { header, delimiter, skip } = layout;
  let places: Record<Role, number[]>;
  try {
    places = placeColumns(header, choices);
  } catch (error) {
    throw located(error, Math.max(skip, 1));
  }
  const needed = Math.max(...places.query, ...places.time) + 1;
  const cellOf = (cells: string[], [first, second]: number[]) =>
    first === undefined
      ? undefined
      : second === undefined
        ? cells[first]
        : `${cells[first]} ${cells[second]}`;

  function takeCells(cells: string[], line: number): void {
    if (cells.every((cell) => cell.trim() === '')) return;
    // Exports that were joined end to end repeat their header.
    if (header.length > 1 && header.every((name, index) => cells[index]?.trim() === name)) return;
    if (cells.length < needed || (cells.length > header.length && cells.slice(header.length).some(Boolean))) {
      const hint =
        layout.format === 'tsv' ? ' If quoted fields hold tabs or line breaks, pass --format csv.' : '';
      throw new RowError(
        `${excerpt(cells.join(delimiter))} has ${cells.length} field(s), where the header has ${header.length}.${hint}`,
      );
    }
    const { query, time, scope, size } = places;
    take(
      {
        query: cellOf(cells, query),
        time: cellOf(cells, time),
        scope: cellOf(cells, scope)?.trim(),
        size: cellOf(cells, size),
      },
      line,
    );
  }

  if (layout.format === 'csv') await eachCsvRecord(batches, layout, takeCells);
  else
    await eachLine(batches, (text, line) => line > skip && takeCells(text.split('\t').map(unquoted), line));
  const found = ROLES.filter((role) => places[role].length > 0);
  return Object.fromEntries(found.map((role) => [role, places[role].map((at) => header[at]).join(' + ')]));
}

function parseRecord(text: string): Record<string, unknown> {
  let record: unknown;
  try {
    record = JSON.parse(text);
  } catch {
    // Explained below.
  }
  if (typeof record === 'string') return { query: record };
  if (typeof record === 'object' && record !== null && !Array.isArray(record))
    return record as Record<string, unknown>;
  const hint = /^\s*(\[|\{\s*$)/.test(text) ? " To turn a JSON document into lines, use jq -c '.[]'." : '';
  throw new RowError(`${excerpt(text)} is not a whole JSON object.${hint}`);
}

const dig = (value: unknown, path: string) =>
  path.split('.').reduce((inner, step) => (inner as Record<string, unknown> | undefined)?.[step], value);

async function readJsonLines(batches: Lines, choices: Choices, take: TakeRow): Promise<Used> {
  const used: Used = {};
  let shape: string | undefined;
  let names: (string | undefined)[] = [];
  await eachLine(batches, (text, line) => {
    const record = parseRecord(text);
    const fields = Object.keys(record);
    if (fields.join() !== shape) {
      shape = fields.join();
      // Once a field has a role it keeps it: another kind of event may have a "text" that is no query.
      names = ROLES.map((role) => findName(fields, role, choices[role] ?? used[role]));
    }
    const row: Row = {};
    ROLES.forEach((role, index) => {
      const name = names[index];
      const path = choices[role];
      row[role] = name !== undefined ? record[name] : path?.includes('.') ? dig(record, path) : undefined;
      if (row[role] !== undefined && row.query !== undefined) used[role] ??= name ?? path;
    });
    take(row, line);
  });
  for (const role of ROLES) {
    const choice = choices[role];
    if (used[role] || shape === undefined || choice === 'none' || (choice === undefined && role !== 'query'))
      continue;
    const wanted = choice === undefined ? 'for the query' : excerpt(choice);
    throw new Error(
      `no line has a field ${wanted}; the last has ${excerpt(shape)}. Choose one with --${role}-column, as in request.${role}.`,
    );
  }
  return used;
}

/** Hands over each row of the log. */
export async function readRows(
  batches: Lines,
  layout: Layout,
  choices: Choices,
  take: TakeRow,
): Promise<Used> {
  if (layout.format === 'jsonl') return readJsonLines(batches, choices, take);
  if (layout.format !== 'text') return readTable(batches, layout, choices, take);
  await eachLine(batches, (query, line) => take({ query }, line));
  return {};
}
