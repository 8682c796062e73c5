import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/programs.js';
import { seeded } from '../soak/corpus.ts';
import { show, temporaryFile } from './measure.ts';

const DAY = 86_400_000;
const LINES_AT_ONCE = 100_000;
const TELL_PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

/** Runs `ragtier replay` on a long-tailed day, in which about half of the requests are new questions. */
export async function replayLog(
  requests: number,
  format: 'text' | 'csv',
  targets: { seconds?: number; megabytes?: number },
): Promise<void> {
  const path = temporaryFile(`queries.${format}`);
  const random = seeded(1);
  function line(n: number): string {
    const query = `how do I fix error ${Math.floor(4 * requests * random() ** 6)}`;
    return format === 'text' ? `${query}\n` : `${new Date((n * DAY) / requests).toISOString()},${query}\n`;
  }
  if (format === 'csv') appendFileSync(path, 'time,query\n');
  for (let start = 0; start < requests; start += LINES_AT_ONCE) {
    appendFileSync(path, Array.from({ length: LINES_AT_ONCE }, (_, i) => line(start + i)).join(''));
  }

  const command = ['--import', TELL_PEAK, join(root, 'dist/node/cli.js'), 'replay', path, '--json'];
  const start = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  const seconds = (performance.now() - start) / 1000;
  const report = JSON.parse(stdout);
  assert.equal(report.requests, requests);
  show('distinct', report.distinct, '');
  show('time', seconds, 's', targets.seconds);
  show('peak RSS', Number(stderr.trim().split('\n').at(-1)) / 1024, 'MB', targets.megabytes);
}
