import { type Name, plainSides, sidesOn, tracking, untracked } from '../contenders/index.ts';
import { type Case, OURS, type Row, sidesOf } from '../harness/case.ts';
import { readCorpus, withoutChinese } from '../harness/corpus.ts';
import { newFile, newStore, withoutRedis } from '../harness/resources.ts';
import { range } from '../harness/timing.ts';
import { documentId, searchResults, vectorOf, type Workload, zipf } from '../harness/workload.ts';
import { english, fillTrial, type Hits, hitTrial } from './trials.ts';

export const rate = (title: string, target?: Row['target'], against?: readonly Name[]): Row => ({
  figure: 'rate',
  unit: 'calls/s',
  title,
  target,
  against,
});

const allSides: Name[] = [...plainSides, ...tracking];

const memoryHit = (name: string, row: Row, memory: 'copy' | 'shared', call?: Hits['call']): Case => ({
  name,
  rows: [row],
  sides: sidesOf(plainSides, (side) => {
    // Ours keeps its default SQLite file, and so a change log to answer to.
    const stack = { memory, ...(side === OURS && { sqlite: newFile() }) };
    return hitTrial(side, { stack, from: ['memory'], callers: 1, call });
  }),
});

const redisHit = (
  name: string,
  rows: Row[],
  more?: (side: Name) => Partial<Hits>,
  sides = plainSides,
): Case => ({
  name,
  rows,
  skip: withoutRedis,
  sides: sidesOf(sides, async (side) =>
    hitTrial(side, { stack: await newStore('redis'), from: ['redis'], callers: 64, ...more?.(side) }),
  ),
});

/** A `Float32Array` does not survive the peers' JSON, so they hold the same numbers in an array. */
const vectors = (side: Name): Workload => ({
  keyOf: english().keyOf,
  answer(key) {
    const vector = vectorOf(Number.parseInt(key, 10));
    return side === OURS ? vector : Array.from(vector);
  },
  citedBy: () => range(10).map(documentId),
});

export const memory: Case[] = [
  memoryHit('memory-copy', rate('Memory hit, private copy', { times: 6 }), 'copy'),
  memoryHit('memory-frozen', rate('Memory hit, shared value', { times: 3 }), 'shared'),
  memoryHit('memory-get', rate('Memory hit, shared value, by `get`', { times: 3 }), 'shared', 'get'),
  memoryHit(
    'retriever-copy',
    rate('Memory hit by `retriever`, private copy', { times: 2 }),
    'copy',
    'search',
  ),
  memoryHit(
    'retriever-frozen',
    rate('Memory hit by `retriever`, shared value', { times: 2 }),
    'shared',
    'search',
  ),
];

export const stores: Case[] = [
  redisHit(
    'redis-hit',
    [
      rate('Redis hit, 64 at once, peers that track documents', { times: 3 }, tracking),
      rate('Redis hit, 64 at once, peers that track nothing', { times: 2 }, untracked),
    ],
    undefined,
    allSides,
  ),
  {
    ...redisHit('redis-chinese', [rate('Redis hit, 64 at once, Chinese text', { times: 2 })], () => ({
      workload: searchResults(readCorpus('zh'), 180),
    })),
    skip: withoutRedis || withoutChinese,
  },
  redisHit('redis-large', [rate('Redis hit, 64 at once, 100 kB', { times: 2 })], () => ({
    workload: searchResults(readCorpus(), 10_000),
    size: 256,
  })),
  redisHit('redis-vector', [rate('Redis hit, 64 at once, 1,536 floats', { times: 2 })], (side) => ({
    workload: vectors(side),
  })),
  redisHit('redis-single', [rate('Redis hit, one at a time', 'level')], () => ({ callers: 1 })),
  ...[1, 64].map((callers) => ({
    name: callers === 1 ? 'sqlite-single' : 'sqlite-hit',
    rows: [rate(`SQLite hit, ${callers === 1 ? 'one at a time' : '64 at once'}`, { times: 2 })],
    sides: sidesOf(sidesOn.sqlite, (side) =>
      hitTrial(side, { stack: { sqlite: newFile() }, from: ['sqlite'], callers }),
    ),
  })),
  {
    name: 'redis-fill',
    skip: withoutRedis,
    rows: [
      rate('Miss and fill in Redis, 64 at once, peers that track nothing', 'level', untracked),
      rate('Miss and fill in Redis, 64 at once, a peer with a reverse index', { times: 2 }, [
        'async-cache-dedupe+tags',
      ]),
    ],
    sides: sidesOf([...plainSides, 'async-cache-dedupe+tags'], async (side) =>
      fillTrial(side, await newStore('redis')),
    ),
  },
  {
    name: 'sqlite-fill',
    rows: [rate('Miss and fill in SQLite, 64 at once', 'level')],
    sides: sidesOf(sidesOn.sqlite, (side) => fillTrial(side, { sqlite: newFile() })),
  },
  {
    name: 'zipf',
    skip: withoutRedis,
    rows: [
      rate(
        'Zipf 0.9 over 100,000 keys, 1,000 in memory, a peer that tracks documents',
        { times: 3 },
        tracking,
      ),
      rate('Zipf 0.9 over 100,000 keys, 1,000 in memory, a peer that tracks nothing', undefined, untracked),
    ],
    // Each side's Redis takes 700 MB and many seconds to fill, so only one peer of each kind runs.
    sides: sidesOf([OURS, 'async-cache-dedupe+tags', 'cache-manager'], async (side) =>
      hitTrial(side, {
        stack: {
          ...(await newStore('redis')),
          memory: side === OURS ? 'copy' : 'shared',
          memoryEntries: 1000,
        },
        from: ['memory', 'redis'],
        callers: 64,
        size: 100_000,
        order: zipf(100_000, 0.9, 1_000_000),
      }),
    ),
  },
];
