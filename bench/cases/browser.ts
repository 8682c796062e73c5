// Each side has a Chromium of its own, with its profile on disk.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import type * as Ragtier from '@ragtier/browser';
import { findChromium, root } from '../../scripts/programs.js';
import type * as Page from '../browser/page.ts';
import { type Case, OURS, row, sidesOf, type Trial } from '../harness/case.ts';
import { readCorpus } from '../harness/corpus.ts';
import { atEnd } from '../harness/resources.ts';
import { quantile, range } from '../harness/timing.ts';

// The pages' globals.
declare const ragtier: typeof Ragtier;
declare const bench: typeof Page;
declare const shared: { cache: Ragtier.Cache; arrivals: number[]; firstHit: Promise<number> };

async function newSite(globals?: Record<string, string>) {
  const { openSite } = await import('../../test/support/tabs.ts');
  const site = await openSite({ globals, minify: true });
  atEnd(site.close);
  return site;
}

const readOnLoad = (name: string) =>
  `addEventListener('DOMContentLoaded', () => (globalThis.shared = { firstHit: bench.firstHit('${name}') }))`;

async function storage(name: string): Promise<Trial> {
  const file = (module: string) => join(root, `bench/browser/${module}.ts`);
  const site = await newSite({ ragtier: file(name), bench: file('page') });
  const tab = await site.openTab();
  await tab.run((corpus) => bench.prepare(corpus), readCorpus());
  async function firstHit(database: string) {
    const visit = await site.openTab({ before: readOnLoad(database) });
    const value = await visit.run(() => shared.firstHit);
    await visit.page.close();
    return { value };
  }
  return {
    async round(ms) {
      const figures = await tab.run(([ms, hasWorker]) => bench.round(ms, hasWorker), [
        ms,
        name === OURS,
      ] as const);
      return { ...figures, firstHit: await firstHit('main'), firstHitBehindLog: await firstHit('written') };
    },
    check: async () => assert.deepEqual(tab.errors, []),
  };
}

async function openSharedCache(): Promise<void> {
  const cache = ragtier.createCache({ name: 'tabs' });
  const arrivals: number[] = [];
  cache.on(
    'change',
    ({ kind }) => kind === 'updated' && arrivals.push(performance.timeOrigin + performance.now()),
  );
  Object.assign(globalThis, { shared: { cache, arrivals } });
  await cache.get('opens the database');
}

async function askFifty(key: string): Promise<number> {
  let loads = 0;
  async function load() {
    loads++;
    await new Promise((resolve) => setTimeout(resolve, 200));
    return key;
  }
  const values = await Promise.all(Array.from({ length: 50 }, () => shared.cache.getOrLoad(key, load)));
  if (values.some((value) => value !== key)) throw new Error('A caller got the wrong value.');
  return loads;
}

/** Gives the time at which each call began. */
async function makeChanges(count: number): Promise<number[]> {
  const starts: number[] = [];
  while (starts.length < count) {
    starts.push(performance.timeOrigin + performance.now());
    await shared.cache.documents.updated(`doc-${starts.length}`);
    await new Promise((resolve) => setTimeout(resolve, 15));
  }
  return starts;
}

async function tabs(): Promise<Trial> {
  const site = await newSite();
  const [writer, reader, third] = [await site.openTab(), await site.openTab(), await site.openTab()];
  const all = [writer, reader, third];
  for (const tab of all) await tab.run(openSharedCache);
  return {
    async round(ms) {
      let loads = 0;
      for (const n of range(3)) {
        const counts = await Promise.all(all.map((tab) => tab.run(askFifty, `cold-${n}`)));
        loads = Math.max(
          loads,
          counts.reduce((a, b) => a + b),
        );
      }
      const starts = await writer.run(makeChanges, Math.min(ms, 200));
      await reader.page.waitForFunction((count) => shared.arrivals.length === count, starts.length);
      const delays = (await reader.run(() => shared.arrivals)).map((time, n) => time - (starts[n] as number));
      return {
        loads: { value: loads },
        median: { value: quantile(delays, 0.5) },
        p99: { value: quantile(delays, 0.99) },
      };
    },
  };
}

const skip = !findChromium() && 'needs Chromium';

export const browser: Case[] = [
  {
    name: 'browser-storage',
    skip,
    rounds: 5,
    rows: [
      row('writes', '1,000 writes at once, until flushed', 'ms', { times: 2 }),
      row('singleWrites', '100 writes, each awaited, until flushed', 'ms'),
      row('worker', "Hit in the worker, against the peers' hit in IndexedDB", 'calls/s', { times: 2 }),
      row('indexedDB', 'Hit in IndexedDB', 'calls/s', 'level'),
      row('firstHit', 'Navigation to the first hit', 'ms', 'level'),
      row('firstHitBehindLog', 'The same, after 5,000 calls to `set`', 'ms'),
      row('erase', 'Erasing one document among 5,000 entries', 'ms', 'level'),
      row('writeStall', 'Longest main-thread stall while writing', 'ms', { atMost: 16 }),
      row('readStall', 'Longest main-thread stall while reading and erasing', 'ms', { atMost: 16 }),
    ],
    sides: sidesOf([OURS, 'idb-keyval', 'localforage', 'dexie', 'dexie+tags', 'tanstack-persister'], storage),
  },
  {
    name: 'browser-tabs',
    skip,
    rounds: 1,
    rows: [
      row('loads', 'Loads for 3 tabs × 50 callers on one cold key', '', { atMost: 1 }),
      row('median', 'A change reaches another tab, median', 'ms'),
      row('p99', 'A change reaches another tab, p99', 'ms', { atMost: 20 }),
    ],
    sides: { [OURS]: tabs },
  },
];
