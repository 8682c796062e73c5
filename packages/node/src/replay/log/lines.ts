import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { messageOf } from '@ragtier/core/backend';
import { atLine } from './errors.js';

export const LONGEST_LINE = 16 * 2 ** 20;

/** Reads the start of a stream, until `isEnough`, and gives it along with the whole stream. */
export async function lookAhead<T>(source: AsyncIterable<T>, isEnough: (start: T[]) => boolean) {
  const iterator = source[Symbol.asyncIterator]();
  const start: T[] = [];
  while (!isEnough(start)) {
    const next = await iterator.next();
    if (next.done) break;
    start.push(next.value);
  }
  async function* whole(): AsyncGenerator<T> {
    yield* start;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { start, whole: whole() };
}

async function* unzipped(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const { start, whole } = await lookAhead(source, (chunks) => Buffer.concat(chunks).length >= 2);
  const [first, second] = Buffer.concat(start);
  if (first !== 0x1f || second !== 0x8b) return yield* whole;
  try {
    yield* pipeline(Readable.from(whole), createGunzip({ chunkSize: 2 ** 16 }), () => {});
  } catch (cause) {
    throw new Error(`the gzip data is damaged or cut short (${messageOf(cause)}).`, { cause });
  }
}

/** The lines of a log, plain or gzipped, a batch at a time. */
export async function* linesOf(source: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<string[]> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let count = 0;
  let rest = '';

  function decode(chunk?: Buffer): string {
    try {
      const text = decoder.decode(chunk, { stream: chunk !== undefined });
      if (!text.includes('\0')) return text;
    } catch {
      // Explained below, as a NUL is.
    }
    const [sound = ''] = new TextDecoder(encoding).decode(chunk).split(/(?<!^)\ufffd|\0/);
    const fix =
      'If it is in another encoding, pass one such as --encoding utf-16le or --encoding windows-1252.';
    throw atLine(count + (rest + sound).split(/\r\n?|\n/).length, `this is not ${encoding} text. ${fix}`);
  }

  for await (const chunk of unzipped(source)) {
    // A CR at the very end may be half of a CRLF.
    const lines = (rest + decode(chunk)).split(/\r\n|\n|\r(?!$)/);
    rest = lines.pop() as string;
    count += lines.length;
    if (rest.length > LONGEST_LINE)
      throw atLine(count + 1, 'it is over 16 MB long. A log has one request a line.');
    if (lines.length > 0) yield lines;
  }
  const last = rest + decode();
  if (last !== '') yield [last.replace(/\r$/, '')];
}
