// Plays a day of searches through the cache's stack, with probation in Redis and with every result written there.
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { formatBytes, formatCount, formatShare, table } from '../packages/node/src/cli/format.js';
import { readLog } from '../packages/node/src/replay/log/read.js';
import { DEFAULT_SETUP, simulate } from '../packages/node/src/replay/simulate.js';
import { type Trace, TraceBuilder } from '../packages/node/src/replay/trace.js';

const usage = `Usage: npx tsx bench/placement.ts [--json]

Build first. A generated day is always played. With RAGTIER_DATA set, so are the first 100,000 requests of
the traces in its "traces" folder that come from web, search or recommendation traffic.`;

const REQUESTS = 100_000;
const DAY = 86_400_000;
const RESULT_BYTES = 8192;
const TRACES = ['scarab-recs', 'web07', 'bing-covid'];
/** The default, which an hour of results does not fill, and one that must evict. */
const MEMORIES = [64 * 2 ** 20, 2 * 2 ** 20];

/** A million questions with Zipf popularity of exponent 0.9. */
function generatedDay(): Trace {
  const builder = new TraceBuilder();
  let state = 1;
  for (let request = 0; request < REQUESTS; request++) {
    state = (state * 48_271) % 0x7fffffff;
    builder.add(`question ${Math.floor((1 + (state / 0x7fffffff) * (1e6 ** 0.1 - 1)) ** 10)}`, RESULT_BYTES);
  }
  return builder.finish(new Float64Array(REQUESTS).map((_, index) => (index * DAY) / REQUESTS));
}

async function recordedDay(path: string): Promise<Trace> {
  const options = {
    columns: {},
    encoding: 'utf-8',
    rate: (REQUESTS * 1000) / DAY,
    resultBytes: RESULT_BYTES,
  };
  const { trace } = await readLog(createReadStream(path), path, options, () => {});
  return { ...trace, keys: trace.keys.subarray(0, REQUESTS), times: trace.times.subarray(0, REQUESTS) };
}

async function measure(name: string, trace: Trace, hosts: number, memoryBytes: number) {
  const setup = { ...DEFAULT_SETUP, hosts, memoryBytes };
  const probation = await simulate(trace, setup);
  const everything = await simulate(trace, { ...setup, probation: 1 });
  const redisShare = probation.redisMeanBytes / everything.redisMeanBytes;
  const extraCalls = probation.originCalls / everything.originCalls - 1;
  return {
    trace: name,
    requests: trace.keys.length,
    hosts,
    memoryBytes,
    redisShare,
    extraCalls,
    probation,
    everything,
  };
}

const { values } = parseArgs({ options: { json: { type: 'boolean' }, help: { type: 'boolean' } } });
if (values.help) console.log(usage);
else {
  const days = new Map([['zipf', generatedDay()]]);
  const folder = process.env.RAGTIER_DATA;
  if (folder)
    for (const name of TRACES) days.set(name, await recordedDay(join(folder, 'traces', `${name}.txt.gz`)));
  const cases = [];
  for (const hosts of [1, 4]) {
    for (const [name, trace] of days)
      for (const memory of MEMORIES) cases.push(await measure(name, trace, hosts, memory));
  }
  const heading = [
    'Trace',
    'Requests',
    'Hosts',
    'Memory',
    'Redis',
    'Redis, all written',
    'Share',
    'Origin calls',
    'Extra',
  ];
  const rows = cases.map((one) => [
    one.trace,
    formatCount(one.requests),
    String(one.hosts),
    ...[one.memoryBytes, one.probation.redisMeanBytes, one.everything.redisMeanBytes].map(formatBytes),
    formatShare(one.redisShare),
    formatCount(one.probation.originCalls),
    formatShare(one.extraCalls),
  ]);
  console.log(values.json ? JSON.stringify({ cases }, null, 2) : table([heading, ...rows]));
}
