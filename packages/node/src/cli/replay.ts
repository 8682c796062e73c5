import { createReadStream, statSync } from 'node:fs';
import { access, constants, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { ArgumentError } from '@ragtier/core';
import {
  type Check,
  countFrom,
  fraction,
  messageOf,
  oneOf,
  positive,
  positiveDuration,
  refuse,
  size,
} from '@ragtier/core/backend';
import { ROLES } from '../replay/log/columns.js';
import { FORMATS } from '../replay/log/layout.js';
import { type LogOptions, readLog } from '../replay/log/read.js';
import { DATE_ORDERS, TIME_UNITS, type TimeUnit } from '../replay/log/times.js';
import { htmlReport } from '../replay/report/html.js';
import { buildReport } from '../replay/report/report.js';
import { textReport } from '../replay/report/text.js';
import { DEFAULT_SETUP, type Setup } from '../replay/simulate.js';
import type { Args, Command } from './command.js';

const MOST_HOSTS = 256;

const hosts: Check<number> = (value, name) =>
  countFrom(1)(value, name) <= MOST_HOSTS ? Number(value) : refuse(name, `at most ${MOST_HOSTS}`, value);

const bytes: Check<number> = (value, name) =>
  value === Infinity ? refuse(name, 'finite', value) : size(value, name);

const resultSize: Check<number> = (value, name) =>
  bytes(value, name) <= 2 ** 24 ? bytes(value, name) : refuse(name, 'at most 16MB', value);

const encoding: Check<string> = (value, name) => {
  try {
    return new TextDecoder(String(value)).encoding;
  } catch {
    return refuse(name, 'an encoding such as utf-8, utf-16le or windows-1252', value);
  }
};

function setupFrom(args: Args): Setup {
  const tier = (name: 'redis' | 'sqlite') =>
    args.has(`no-${name}`) ? 0 : (args.checked(`${name}-size`, bytes) ?? DEFAULT_SETUP[`${name}Bytes`]);
  return {
    ...DEFAULT_SETUP,
    hosts: args.checked('hosts', hosts) ?? DEFAULT_SETUP.hosts,
    memoryBytes: args.checked('memory', bytes) ?? DEFAULT_SETUP.memoryBytes,
    redisBytes: tier('redis'),
    sqliteBytes: tier('sqlite'),
    ttl: args.checked('ttl', positiveDuration) ?? DEFAULT_SETUP.ttl,
    probation: args.checked('probation', fraction) ?? DEFAULT_SETUP.probation,
    promoteAfter: args.checked('promote-after', countFrom(1)) ?? DEFAULT_SETUP.promoteAfter,
  };
}

function logOptionsFrom(args: Args): LogOptions {
  return {
    format: args.checked('format', oneOf(...FORMATS)),
    delimiter: args.text('delimiter')?.replace(/^(tab|\\t)$/, '\t'),
    noHeader: args.has('no-header'),
    columns: Object.fromEntries(ROLES.map((role) => [role, args.text(`${role}-column`)])),
    encoding: args.checked('encoding', encoding) ?? 'utf-8',
    dateOrder: args.checked('date-order', oneOf(...DATE_ORDERS)),
    timeUnit: args.checked('time-unit', oneOf(...(Object.keys(TIME_UNITS) as TimeUnit[]))),
    rate: args.checked('rate', positive) ?? 1,
    resultBytes: args.checked('result-size', resultSize) ?? 8192,
  };
}

/** Checked first, so that a mistake costs neither a long replay nor the log. */
async function checkReportPath(path: string, log: string): Promise<void> {
  const [existing, input] = [path, log].map((file) => statSync(file, { throwIfNoEntry: false }));
  const isTheLog = existing && existing.ino === input?.ino && existing.dev === input.dev;
  // In `--html queries.csv`, the log was taken for the report's name.
  if (isTheLog || (existing?.isFile() && existing.size > 0 && !/\.html?$/i.test(path))) {
    throw new ArgumentError(
      `--html would overwrite ${path}. Give it a file of its own, such as report.html.`,
    );
  }
  await access(dirname(path), constants.W_OK).catch((cause) => {
    throw new Error(`Cannot write ${path}: ${messageOf(cause)}`, { cause });
  });
}

export const replay: Command = {
  summary: 'Play a query log through the cache, and recommend settings',
  usage: ['replay <log> [options]', 'replay - [options]    (standard input)'],
  details: `The log is plain text (a query a line), CSV, TSV or JSON Lines, gzipped or not. Columns are found by
name. To choose one, give its name, its number from 1, a path such as request.query, or none.`,
  operands: 1,
  flags: {
    html: { value: 'file', help: 'Also write a report with charts' },
    hosts: { value: 'n', help: 'Hosts that share one Redis, each with its own memory and file (1)' },
    memory: { value: 'size', help: 'Memory on each host (64MB)' },
    'redis-size': { value: 'size', help: 'Room in Redis (1GB)' },
    'sqlite-size': { value: 'size', help: "Room in each host's file (1GB)" },
    'no-redis': { help: 'Leave Redis out' },
    'no-sqlite': { help: 'Leave the file out' },
    ttl: { value: 'duration', help: 'Longest a result is fresh (1h)' },
    probation: { value: 'share', help: 'Share of its ttl that a new result spends in Redis (0.1)' },
    'promote-after': { value: 'hits', help: 'Use promoteAfter(hits) for placement' },
    'result-size': { value: 'size', help: 'Size of a result, where the log has none (8kB)' },
    rate: { value: 'n', help: 'Requests a second, where the log has no times (1)' },
    exact: { help: 'Never sample keys, however long it takes' },
    format: { value: 'name', help: FORMATS.join(', ') },
    'query-column': { value: 'column', help: 'Default: query, q, question, search_term, …' },
    'time-column': { value: 'column', help: 'Default: timestamp, ts, time, created_at, date, …' },
    'scope-column': { value: 'column', help: 'Default: scope, tenant, tenant_id' },
    'size-column': { value: 'column', help: 'Bytes of the result. Default: bytes, size, …' },
    'no-header': { help: 'The first line of the table is data' },
    delimiter: { value: 'text', help: 'Default: a comma, tab, semicolon or bar' },
    'date-order': { value: 'order', help: `For dates such as 01/02/2024: ${DATE_ORDERS.join(', ')}` },
    'time-unit': { value: 'unit', help: `For times that are numbers: ${Object.keys(TIME_UNITS).join(', ')}` },
    encoding: { value: 'name', help: 'Default: utf-8' },
  },

  async run(args, { stdin, progress }) {
    const [path = '-'] = args.operands;
    const setup = setupFrom(args);
    const options = logOptionsFrom(args);
    const html = args.text('html');
    if (html) await checkReportPath(html, path);
    if (args.operands.length === 0 && stdin.isTTY) throw new ArgumentError('Name a log, or pipe one in.');

    const name = path === '-' ? 'standard input' : path;
    const log = await readLog(path === '-' ? stdin : createReadStream(path), name, options, progress).catch(
      (cause) => {
        throw new Error(
          `${name}: ${cause?.code === 'ENOENT' ? 'there is no such file.' : messageOf(cause)}`,
          { cause },
        );
      },
    );
    const report = await buildReport(log, setup, args.has('exact'), progress);
    if (html) await writeFile(html, htmlReport(report, basename(name)));
    return { data: report, text: textReport(report) };
  },
};
