import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { type LogOptions, readLog } from '../src/replay/log/read.ts';

/** In chunks of a few bytes, so that every character, line end and record is split somewhere. */
async function read(name: string, content: string | Buffer, options: Partial<LogOptions> = {}) {
  const bytes = Buffer.from(content);
  const chunks = Array.from({ length: Math.ceil(bytes.length / 3) }, (_, i) =>
    bytes.subarray(3 * i, 3 * i + 3),
  );
  const defaults = { columns: {}, encoding: 'utf-8', rate: 1, resultBytes: 100 };
  const { trace, ...log } = await readLog(Readable.from(chunks), name, { ...defaults, ...options }, () => {});
  const numbers = [...new Set(trace.keys)];
  return {
    ...log,
    keys: Array.from(trace.keys, (key) => numbers.indexOf(key)),
    seconds: Array.from(trace.times, (time) => (time - (trace.times[0] as number)) / 1000),
    sizes: [...trace.sizes],
  };
}

const ROWS = [
  '2024-01-02T10:00:00Z,Café hours',
  '2024-01-02T10:00:01Z,"a, b"',
  '2024-01-02T10:00:02Z,  café   HOURS',
];
const CSV = `time,query\n${ROWS.join('\n')}\n`;
const JSONL = ['Café hours', 'a, b', 'café hours']
  .map((q, i) => JSON.stringify({ ts: 1.7e9 + i, q }))
  .join('\n');

describe('the same log', () => {
  test.each<[string, string, string | Buffer, Partial<LogOptions>?]>([
    ['as CSV', 'a.csv', CSV],
    ['on standard input', '-', CSV],
    ['gzipped under any name', 'a', gzipSync(CSV)],
    ['with a BOM and CRLF', 'a.csv', `\ufeff${CSV.replaceAll('\n', '\r\n')}`],
    ['with CR alone', 'a.csv', CSV.replaceAll('\n', '\r')],
    ['under a title', 'a.csv', `sep=,\nSearch,\nExported today\n\n${CSV},\n\n`],
    ['with semicolons', 'a.csv', CSV.replace(/(Z|time),/g, '$1;')],
    ['as TSV', 'a.txt', CSV.replace(/(Z|time),/g, '$1\t')],
    ['with its header repeated', 'a.csv', CSV.replace(ROWS[1] as string, 'time,query\n$&')],
    ['newest first', 'a.csv', `time,query\n${ROWS.toReversed().join('\n')}`],
    ['out of order', 'a.csv', `time,query\n${[ROWS[1], ROWS[0], ROWS[2]].join('\n')}`],
    [
      'with a date and a time',
      'a.csv',
      CSV.replace('time,query', 'Date,Time,Search Term').replace(/T(?=10)/g, ','),
    ],
    ['with no header', 'a.csv', ROWS.join('\n'), { noHeader: true, columns: { query: '2', time: '1' } }],
    ['in UTF-16', 'a.csv', Buffer.from(`\ufeff${CSV}`, 'utf16le'), { encoding: 'utf-16le' }],
    ['as JSON Lines', '-', JSONL],
    ['among other events', 'a.jsonl', `{"level":"info"}\n${JSONL}\n{"text":"bye"}`],
    ['nested', 'a.jsonl', JSONL.replace(/"q":(".*")/g, '"body":{"q":$1}'), { columns: { query: 'body.q' } }],
    ['as plain text', 'a.txt', 'Café hours\n\na, b\ncafé hours'],
  ])('%s', async (_, name, content, options) => {
    expect(await read(name, content, options)).toMatchObject({ keys: [0, 1, 0], seconds: [0, 1, 2] });
  });
});

test('an open quote in TSV swallows nothing', async () => {
  expect((await read('a.tsv', 'query\tn\n"open\t1\nb\t2\nclose"\t3\n')).keys).toEqual([0, 1, 2]);
});

test('scopes that look alike stay apart, with a note', async () => {
  const log = await read('a.csv', 'query,tenant,bytes\na,acme,1.2E+03\na,Acme.,1\n');
  expect(log).toMatchObject({ keys: [0, 1], sizes: [1200, 1] });
  expect(log.notes.join()).toContain('"acme" and "Acme."');
});

test('scopes keep queries apart, and sizes are read as people write them', async () => {
  const log = await read('a.csv', 'query,tenant,bytes\na,x,"1,234"\na,y,2 kB\na,,\na,x,5\n');
  expect(log).toMatchObject({ keys: [0, 1, 2, 0], sizes: [1234, 2048, 100] });
});

test.each<[string, string, number, Partial<LogOptions>?]>([
  ['2024-01-02T10:00:00+02:00', '2024-01-02 08:00:01.5 UTC', 1.5],
  ['1700000000000', '1700000002000000', 2],
  ['20240102100000', '2024/01/02 10:01', 60],
  ['02/Jan/2024:10:00:00 +0000', 'Jan 2, 2024 @ 10:00:03.000', 3],
  ['Tue, 02 Jan 2024 11:59:00 GMT', '2 January 2024 12:00 PM', 60],
  ['1/12/2024 11:59 PM', '1/13/2024 12:00 AM', 60],
  ['12.01.2024 23:59', '13.01.2024 00:00', 60],
  ['01/02/2024 10:00', '01/02/2024 10:01', 60],
  ['01/02/24 10:00', '02/02/24 10:00', 86_400, { dateOrder: 'dmy' }],
  ['45000.25', '45000.75', 43_200, { timeUnit: 'days' }],
])('from %s to %s', async (first, second, gap, options) => {
  expect((await read('a.tsv', `time\tquery\n${first}\ta\n${second}\tb\n`, options)).seconds).toEqual([
    0,
    gap,
  ]);
});

test.each<[string, string | Buffer, RegExp]>([
  ['a.csv', 'time,query\n01/02/2024 10:00,a\n02/02/2024 10:00,b', /line 2: .*--date-order/],
  ['a.csv', 'time,query\n13/01/2024 10:00,a\n01/14/2024 10:00,b', /line 3: .*dmy order/],
  ['a.csv', 'time,query\n24/01/05 10:00,a', /line 2: .*year/],
  ['a.csv', 'time,query\n2024-02-30 10:00,a', /line 2: .*not a time/],
  ['a.csv', 'time,query\n45000.5,a', /line 2: .*--time-unit/],
  ['a.csv', 'time,query\n1700000000,"a\nb"\n,c', /line 4: .*no time/],
  ['a.csv', 'query,n\na,1\nb, c,2', /line 3: .*3 field/],
  ['a.csv', 'query,n\na,1\n"b,2\nc,3', /line 3: .*never closed/],
  ['a.csv', 'query,size\na,1.5', /line 2: .*whole number/],
  ['a.csv', 'foo,bar\n1,2', /line 1: .*"foo", "bar".*--query-column/],
  ['a.csv', '1700000000,a\n1700000001,b', /line 1: .*--no-header/],
  ['a.csv', 'query,query\n1,2', /two columns/],
  ['a.csv', 'time,query\n', /no queries/],
  ['a.jsonl', '{"q":"a"}\n{"q":"b', /line 2: .*JSON/],
  ['a.jsonl', '{"foo":"a"}', /--query-column/],
  ['a.json', '[{"q":"a"}]', /line 1: .*jq/],
  ['a.log', '2024-01-02 10:00:00 a\n2024-01-02 10:00:01 a', /line 1: .*more than a query/],
  ['a.txt', Buffer.from('a\nb\ncafé au lait', 'latin1'), /line 3: .*--encoding/],
  ['a.gz', gzipSync(CSV).subarray(0, 40), /gzip/],
])('%s with %j is refused', async (name, content, message) => {
  await expect(read(name, content)).rejects.toThrow(message);
});
