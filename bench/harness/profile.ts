import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { basename, join } from 'node:path';
import { compiled } from './processes.ts';

/** Saves a CPU profile of `work`, and prints the functions that took most of the time themselves. */
export async function profiled<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.setSamplingInterval', { interval: 250 });
  await session.post('Profiler.start');
  const result = await work();
  const { profile } = await session.post('Profiler.stop');
  session.disconnect();

  const samples = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of profile.nodes) {
    const { functionName, url, lineNumber } = callFrame;
    const place = `${functionName || '(anonymous)'} ${url && `${basename(url)}:${lineNumber + 1}`}`;
    samples.set(place, (samples.get(place) ?? 0) + hitCount);
    total += hitCount;
  }
  for (const [place, count] of [...samples].sort((a, b) => b[1] - a[1]).slice(0, 30)) {
    console.log(`${((100 * count) / total).toFixed(1).padStart(5)}%  ${place}`);
  }
  const file = join(compiled, `${name}.cpuprofile`);
  writeFileSync(file, JSON.stringify(profile));
  console.log(`Open ${file} in Chrome's DevTools for the rest.`);
  return result;
}
