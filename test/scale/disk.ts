import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCache } from '@ragtier/node';
import Sqlite from 'better-sqlite3';
import {
  citations,
  forEach,
  LONGEST_STALL,
  MB,
  memoryInUse,
  resultOf,
  show,
  temporaryFile,
  timed,
} from './measure.ts';

/** Fills a file through a retriever, then opens, reads, erases, evicts and sweeps it. */
export async function fillDisk(entries: number, chunkLength: number): Promise<void> {
  const path = temporaryFile();
  const width = chunkLength > 1000 ? 8 : 64;
  let skew = 0;
  function open(maxBytes = 2 ** 36) {
    const clock = { now: () => Date.now() + skew };
    const cache = createCache({
      name: 'scale',
      indexLag: 0,
      clock,
      memory: false,
      sqlite: { path, maxBytes },
    });
    const retrieve = (query: string) => resultOf(Number(query), chunkLength, 10 * entries);
    const search = cache.retriever('search', retrieve, {
      documents: citations,
      strategy: 'active',
      ttl: '1d',
    });
    const fill = (from: number, to: number) =>
      forEach(from, to, width, async (n) => {
        await search(String(n));
        // The write queue is bounded, and skips what does not fit.
        if (n % (8 * width) === 0) await cache.flush();
      }).then(cache.flush);
    return { cache, search, fill };
  }
  function stored(): number {
    const database = new Sqlite(path, { readonly: true });
    const count = database.prepare('SELECT entries FROM totals').pluck().get();
    database.close();
    return count as number;
  }
  async function step(what: string, work: () => Promise<unknown>): Promise<void> {
    const before = stored();
    const { took, stall } = await timed(work);
    show(`${what} (${(before - stored()).toLocaleString('en')} entries fewer)`, took, 'ms');
    show('  longest stall', stall, 'ms', LONGEST_STALL);
  }

  const writer = open();
  const tenth = entries / 10;
  const first = await timed(() => writer.fill(0, tenth));
  const early = await memoryInUse();
  await writer.fill(tenth, entries - tenth);
  const last = await timed(() => writer.fill(entries - tenth, entries));
  show('miss and fill, first tenth', (1000 * first.took) / tenth, 'µs');
  show('miss and fill, last tenth', (1000 * last.took) / tenth, 'µs', (2000 * first.took) / tenth);
  show('growth of the heap in between', (await memoryInUse()).held - early.held, 'MB', 2);
  await writer.cache.close();
  assert.equal(stored(), entries);
  const { size } = statSync(path);
  show('file', size / MB, 'MB');

  const { cache, search } = open();
  const hit = async (n: number) =>
    assert.equal((await search.lookup(String((n * 7919) % entries))).source, 'sqlite');
  show('opening and the first hit', (await timed(() => hit(0))).took, 'ms', 100);
  show('hit', (await timed(() => forEach(0, 5000, width, hit))).took / 5, 'µs');
  const remove = (from: number, length: number) =>
    cache.documents.removed(Array.from({ length }, (_, n) => `doc-${from + n}`));
  await step('erasing 1 document', () => remove(0, 1).then(cache.flush));
  await step('erasing 500 documents', () => remove(1, 500).then(cache.flush));
  await step('erasing 500 documents, a call each', () =>
    forEach(501, 1001, 500, (n) => remove(n, 1)).then(cache.flush),
  );
  show('the call that removes 50,000, longest stall', (await timed(() => remove(1001, 50_000))).stall, 'ms');
  await step('erasing those', cache.flush);
  await cache.close();

  const full = open(Math.floor((size * stored()) / entries));
  await step('filling a tenth more at the bound', () => full.fill(entries, entries + tenth));
  skew = 2 * 86_400_000;
  await step('sweeping for 15 s, with all expired', () => sleep(15_000));
  await full.cache.close();
}
