// With Redis a network away, round trips count for more than CPU time.
import type { Stack } from '../contenders/contender.ts';
import { plainSides } from '../contenders/index.ts';
import { type Case, row, sidesOf } from '../harness/case.ts';
import type { Link } from '../harness/link.ts';
import { startProcess } from '../harness/processes.ts';
import { atEnd, newRedis, withoutRedis } from '../harness/resources.ts';
import { fillTrial, hitTrial } from './trials.ts';

async function distantRedis(): Promise<Stack> {
  const { port } = await newRedis();
  const { call, stop } = await startProcess<Link>('link');
  atEnd(stop);
  return { redis: await call((link) => link.open(port, 1)) };
}

export const delayed: Case[] = [1, 64].flatMap((callers) => {
  const how = `${callers === 1 ? 'one at a time' : '64 at once'}, Redis 1 ms away in each direction`;
  return [
    {
      name: `delayed-hit-${callers}`,
      skip: withoutRedis,
      rows: [row('rate', `Hit, ${how}`, 'calls/s')],
      sides: sidesOf(plainSides, async (name) =>
        hitTrial(name, { stack: await distantRedis(), from: ['redis'], callers }),
      ),
    },
    {
      name: `delayed-fill-${callers}`,
      skip: withoutRedis,
      rows: [row('rate', `Miss and fill, ${how}`, 'calls/s')],
      sides: sidesOf(plainSides, async (name) => fillTrial(name, await distantRedis(), callers)),
    },
  ];
});
