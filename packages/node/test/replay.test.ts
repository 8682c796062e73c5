import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createCache as createCoreCache, memoryTier } from '@ragtier/core';
import { manualClock } from '@ragtier/core/testing';
import { describe, expect, test } from 'vitest';
import { createCache, promoteAfter } from '../src/index.ts';
import { DEFAULT_SETUP, simulate } from '../src/replay/simulate.ts';
import { TraceBuilder } from '../src/replay/trace.ts';
import { fileWith, longTail, ragtier, scratch } from './support/cli.ts';

function traceOf(questions: number[], gap: number) {
  const builder = new TraceBuilder();
  for (const question of questions) builder.add(String(question), 8192);
  return builder.finish(Float64Array.from(questions, (_, index) => index * gap));
}

const replayed = async (questions: number[], ...flags: string[]) =>
  (await ragtier(['replay', '--json', ...flags], { input: questions.join('\n') })).json();

describe('a simulation', () => {
  test.each([0, 1, 2])('scores what a whole cache does, with a threshold of %i', async (threshold) => {
    const questions = longTail(2000, 400);
    const clock = manualClock();
    const cache = createCoreCache({
      name: 'kb',
      clock,
      ttl: '10m',
      jitter: 0,
      memory: { maxEntries: 20 },
      tiers: [
        memoryTier({ name: 'redis', clock, traits: { probation: 0.1 } }),
        memoryTier({ name: 'sqlite', clock }),
      ],
      ...(threshold && { placement: promoteAfter(threshold) }),
    });
    const hits = { memory: 0, redis: 0, sqlite: 0 };
    cache.on('hit', ({ source }) => hits[source as keyof typeof hits]++);
    let originCalls = 0;
    for (const question of questions) {
      await cache.getOrLoad(String(question), () => ++originCalls);
      await cache.flush();
      clock.advance(1000);
    }
    await cache.close();

    const trace = traceOf(questions, 1000);
    const memoryBytes = 20.5 * (trace.costs[0] as number);
    const outcome = await simulate(trace, {
      ...DEFAULT_SETUP,
      ttl: 600_000,
      jitter: 0,
      memoryBytes,
      promoteAfter: threshold,
    });
    expect(outcome.originCalls).toBe(originCalls);
    // One memory is bounded by entries and the other by bytes, so they evict a little differently.
    for (const tier of ['memory', 'redis', 'sqlite'] as const) {
      expect(hits[tier]).toBeGreaterThan(20);
      expect(Math.abs(outcome.hits[tier] - hits[tier])).toBeLessThan(40);
    }
  });

  test.each([64, 2])(
    'with %i MB of memory, probation halves Redis for no more origin calls',
    async (megabytes) => {
      const trace = traceOf(longTail(20_000), 864);
      const setup = { ...DEFAULT_SETUP, memoryBytes: megabytes * 2 ** 20 };
      const probation = await simulate(trace, setup);
      const everything = await simulate(trace, { ...setup, probation: 1 });
      expect(probation.redisMeanBytes).toBeLessThan(everything.redisMeanBytes / 2);
      expect(probation.originCalls).toBe(everything.originCalls);
    },
  );
});

describe('replay', () => {
  test('counts requests, keys and expiry', async () => {
    const input = 'time,query\n1700000000,a\n1700000010,A\n1700000020,b\n1700004000,a\n';
    const report = (await ragtier(['replay', '-', '--json'], { input })).json();
    expect(report).toMatchObject({
      requests: 4,
      distinct: 2,
      originCalls: 3,
      hits: { memory: 1 },
      span: 4e6,
    });
    expect(report.whatIf.ttl.map((run: { originCalls: number }) => run.originCalls)).toEqual([3, 3, 3, 2, 2]);
  });

  test('hosts share Redis and nothing else', async () => {
    const questions = Array.from({ length: 200 }, () => 1);
    expect(await replayed(questions, '--hosts', '4')).toMatchObject({ originCalls: 1, hits: { redis: 3 } });
    expect(await replayed(questions, '--hosts', '4', '--no-redis')).toMatchObject({ originCalls: 4 });
  });

  test('draws LRU and the optimum', async () => {
    const loop = Array.from({ length: 1000 }, (_, index) => index % 100);
    const { curve } = await replayed(loop);
    const half = curve.at(-2);
    expect(half).toMatchObject({ lru: 0, optimum: expect.closeTo((9 * half.entries) / 1000) });
    expect(half.adaptive).toBeGreaterThan(0);
    expect(curve.at(-1).lru).toBeCloseTo(0.9);
  });

  test('says when it samples, and lands near a full run', { timeout: 120_000 }, async () => {
    const questions = longTail(60_000);
    const report = await replayed(questions);
    expect(report.sampling.whatIfRate).toBeLessThan(0.5);
    expect(report.notes.join()).toContain('--exact');
    const { value, originCalls } = report.whatIf.ttl.at(-1);
    const full = await simulate(traceOf(questions, 1000), { ...DEFAULT_SETUP, ttl: value });
    expect(Math.abs(originCalls - full.originCalls) / questions.length).toBeLessThan(0.02);
  });

  test.each([
    [[]],
    [['--no-sqlite', '--ttl', '90500']],
    [['--no-redis', '--ttl', 'Infinity', '--memory', '1.5MB']],
  ])('recommends a call that createCache accepts, given %j', async (flags) => {
    const { code } = (await replayed(longTail(300), ...flags)).recommended;
    const call = new Function('createCache', 'promoteAfter', 'process', `return ${code}`);
    for (const env of [{}, { REDIS_URL: 'redis://127.0.0.1:1' }]) {
      await expect(call(createCache, promoteAfter, { env }).close()).resolves.toBeUndefined();
    }
  });

  test('writes a page that stands alone, with names as text', async () => {
    const page = join(scratch(), 'report.html');
    const log = fileWith('a&b.csv', '<script>\x1b,n\nsecret,1\nsecret,2\n');
    const { out } = await ragtier(['replay', log, '--query-column', '1', '--html', page]);
    const html = readFileSync(page, 'utf8');
    expect(html).toContain('<svg');
    expect(html).toContain('a&#38;b.csv');
    expect(html).not.toMatch(/<script|src=|href=|secret/);
    expect(out).toContain('The cache answers 50.0%');
    expect(out).not.toContain('\x1b');
  });

  test('never writes its page over a log', async () => {
    const log = fileWith('a.txt', 'a\n');
    expect(await ragtier(['replay', '--html', log])).toMatchObject({ code: 2 });
    expect(readFileSync(log, 'utf8')).toBe('a\n');
  });

  test('shows progress only on a terminal', async () => {
    expect((await ragtier(['replay'], { input: 'a', isTTY: true })).err).toContain('Replaying');
    expect((await ragtier(['replay'], { input: 'a' })).err).toBe('');
  });
});

describe('the command line', () => {
  const cli = fileURLToPath(new URL('../dist/cli.js', import.meta.url));

  test.each(['replay', 'stats', 'inspect', 'invalidate', 'clear'])('has help for %s', async (name) => {
    expect(await ragtier([name, '--help'])).toMatchObject({
      code: 0,
      out: expect.stringContaining(`ragtier ${name} `),
    });
  });

  test.each([
    [['rplay'], 2, 'not a command'],
    [['replay', '--nope'], 2, '--nope'],
    [['replay', '--ttl', 'soon'], 2, '--ttl must be'],
    [['replay', '--hosts', '0'], 2, '--hosts must be'],
    [['replay', 'missing.txt'], 1, 'missing.txt: there is no such file'],
  ])('refuses %j', async (argv, code, message) => {
    expect(await ragtier(argv)).toMatchObject({ code, out: '', err: expect.stringContaining(message) });
  });

  test('runs as built', () => {
    const run = (...argv: string[]) =>
      spawnSync(process.execPath, [cli, ...argv], { input: 'a\na\n', encoding: 'utf8' });
    const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
    expect(run('--version').stdout).toBe(`${version}\n`);
    expect(JSON.parse(run('replay', '--json').stdout)).toMatchObject({ requests: 2, distinct: 1 });
    expect(run('replay', 'missing.txt')).toMatchObject({
      status: 1,
      stderr: expect.not.stringContaining(' at '),
    });
  });

  test('is quiet when its reader has gone', async () => {
    const child = spawn(process.execPath, [cli, 'replay']);
    const errors = child.stderr.toArray();
    child.stdout.destroy();
    child.stdin.end('a\n');
    expect(await once(child, 'exit')).toEqual([0, null]);
    expect(await errors).toEqual([]);
  });
});

test.each([
  ['^', '^'],
  ['tab', '\t'],
])('--delimiter %s splits the columns', async (flag, delimiter) => {
  const rows = ['id,x;y|z', '1', '2', '3'].map((id, row) => `${id}${delimiter}${row ? 'a, b' : 'query'}`);
  const path = fileWith('log.csv', rows.join('\n'));
  const report = (await ragtier(['replay', path, '--delimiter', flag, '--json'])).json();
  expect(report).toMatchObject({ requests: 3, distinct: 1 });
});
