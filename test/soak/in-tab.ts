import type { Cache, CacheOptions } from '@ragtier/core';
import type { Change } from './corpus.ts';
import { type Pace, startWorkload, type Workload } from './workload.ts';

/* A page: it reads, follows the change feed, and makes changes of its own. */

declare const ragtier: { createCache(options: CacheOptions): Cache };

let cache: Cache;
let workload: Workload;

async function askOrigin(): Promise<number> {
  // Chromium can lose the answer to a request that is under way when the page freezes.
  const response = await fetch('/api/revision', { method: 'POST', signal: AbortSignal.timeout(8000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

export function open(options: CacheOptions, pace: Pace): void {
  cache = ragtier.createCache(options);
  workload = startWorkload(cache, askOrigin, pace);
}

export const change = (made: Change) => workload.change(made);
export const diary = () => workload.diary();
export { setClock } from './workload.ts';

export async function close(): Promise<void> {
  await workload.stop();
  await cache.close();
}
