// Replays access traces through each eviction policy, and prints its hit ratio beside the optimum.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { adaptive, type EvictionPolicy, lfu, lru } from '../packages/core/src/index.js';
import { optimalHits } from '../packages/node/src/replay/optimum.js';
import { PolicyStore } from '../test/support/policy-store.js';

const usage = `Usage: npx tsx bench/hit-ratio.ts [folder] [--json] [--sweep]

The folder holds gzipped traces, one key a line. It defaults to $RAGTIER_DATA/traces.
Cache sizes come from its hit-ratios.tsv (columns "trace" and "entries"). For a trace that is not listed there,
or with --sweep, they run from 0.5% to 50% of the trace's distinct keys.`;

const sweptShares = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];

/** Ratios are percent of requests, cold misses included. */
interface Case {
  trace: string;
  entries: number;
  lru: number;
  lfu: number;
  adaptive: number;
  optimal: number;
}

function readTrace(path: string): { keys: Uint32Array; distinct: number } {
  const lines = gunzipSync(readFileSync(path)).toString().split(/\r?\n/).filter(Boolean);
  if (lines.length === 0) throw new Error('it has no keys');
  const ids = new Map<string, number>();
  const keys = Uint32Array.from(lines, (line) => {
    if (!ids.has(line)) ids.set(line, ids.size);
    return ids.get(line) as number;
  });
  return { keys, distinct: ids.size };
}

function listedSizes(folder: string, trace: string): number[] {
  const path = join(folder, 'hit-ratios.tsv');
  if (!existsSync(path)) return [];
  const rows = parse<Record<string, string>>(readFileSync(path), {
    columns: true,
    delimiter: '\t',
    bom: true,
  });
  const sizes = rows.filter((row) => row.trace === trace).map((row) => Number(row.entries));
  if (!sizes.every((size) => size >= 1))
    throw new Error('hit-ratios.tsv must give it "entries" of 1 or more');
  return sizes;
}

function measure(folder: string, file: string, sweep: boolean): Case[] {
  const trace = file.replace(/(\.txt)?\.gz$/, '');
  try {
    const { keys, distinct } = readTrace(join(folder, file));
    const listed = sweep ? [] : listedSizes(folder, trace);
    const sizes =
      listed.length > 0 ? listed : [...new Set(sweptShares.map((share) => Math.ceil(share * distinct)))];
    const optimal = optimalHits(keys, sizes);
    return sizes.map((entries, index) => {
      const percent = (policy: EvictionPolicy) =>
        100 * new PolicyStore(policy, { maxEntries: entries }).replay(keys);
      return {
        trace,
        entries,
        lru: percent(lru()),
        lfu: percent(lfu()),
        adaptive: percent(adaptive()),
        optimal: (100 * (optimal[index] as number)) / keys.length,
      };
    });
  } catch (cause) {
    throw new Error(`Cannot replay ${file}: ${(cause as Error).message}`, { cause });
  }
}

function summarize(cases: Case[], policy: 'lfu' | 'adaptive') {
  const leads = cases.map((row) => row[policy] - row.lru);
  const gap = cases.reduce((sum, row) => sum + row.optimal - row.lru, 0);
  const gained = leads.reduce((sum, lead) => sum + lead, 0);
  return { gapClosed: gap > 0 ? (100 * gained) / gap : 0, worstAgainstLru: Math.min(...leads) };
}

function printTable(cases: Case[]): void {
  const columns = ['lru', 'lfu', 'adaptive', 'optimal'] as const;
  const width = Math.max('trace'.length, ...cases.map((row) => row.trace.length));
  const print = (name: string, cells: string[]) =>
    console.log(name.padEnd(width) + cells.map((cell) => cell.padStart(10)).join(''));
  print('trace', ['entries', ...columns]);
  for (const row of cases)
    print(row.trace, [`${row.entries}`, ...columns.map((name) => row[name].toFixed(2))]);
}

function main(): void {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      json: { type: 'boolean' },
      sweep: { type: 'boolean', default: false },
      help: { type: 'boolean' },
    },
  });
  if (values.help) {
    console.log(usage);
    return;
  }
  const data = process.env.RAGTIER_DATA;
  const folder = positionals[0] ?? (data && join(data, 'traces'));
  if (!folder) throw new Error(`Name a folder of traces.\n\n${usage}`);
  const files = readdirSync(folder).filter((file) => file.endsWith('.gz'));
  if (files.length === 0) throw new Error(`${folder} has no .gz files.`);

  const cases = files.sort().flatMap((file) => measure(folder, file, values.sweep));
  const summary = { lfu: summarize(cases, 'lfu'), adaptive: summarize(cases, 'adaptive') };
  if (values.json) {
    console.log(JSON.stringify({ cases, summary }, null, 2));
    return;
  }
  printTable(cases);
  console.log();
  for (const [policy, { gapClosed, worstAgainstLru }] of Object.entries(summary)) {
    console.log(
      `${policy} closes ${gapClosed.toFixed(1)}% of the gap from LRU to the optimum;`,
      `its worst case against LRU is ${worstAgainstLru.toFixed(2)} points.`,
    );
  }
}

try {
  main();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
