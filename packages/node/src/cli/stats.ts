import type { Command } from './command.js';
import { DEPLOYMENT_FLAGS, isoTime, readChanges, withDeployment } from './deployment.js';
import { formatBytes, formatCount, table } from './format.js';
import type { Store } from './stores/store.js';

async function summariseLog(home: Store) {
  const kept: Record<string, number> = {};
  let last: { kind: string; at: string | null } | null = null;
  const { follower } = await readChanges(home, '', (notice) => {
    if (!('change' in notice)) return;
    const { kind, at } = notice.change;
    kept[kind] = (kept[kind] ?? 0) + 1;
    last = { kind, at: isoTime(at) };
  });
  return {
    home: home.tier,
    position: follower.place.position,
    kept,
    last: last as { kind: string; at: string } | null,
  };
}

function describeLog(log: Awaited<ReturnType<typeof summariseLog>> | null): string {
  if (!log) return 'The change log is in Redis. Pass --redis to see it.';
  if (!log.last) return `The change log is in ${log.home}, and is empty.`;
  const kinds = Object.entries(log.kept).map(([kind, count]) => [kind, formatCount(count)]);
  return `The change log is in ${log.home}, at position ${formatCount(log.position)}. Last: ${log.last.kind}, at ${log.last.at}.\n${table(kinds)}`;
}

export const stats: Command = {
  summary: "Show what a cache's Redis and file hold",
  usage: ['stats --name <name> [--redis <url>]', 'stats --sqlite <path>'],
  details: `Changes nothing. It scans Redis, so it takes time in proportion to all the keys there.
Hits and misses are counted in each process: see cache.stats().`,
  operands: 0,
  flags: DEPLOYMENT_FLAGS,
  run: (args, surroundings) =>
    withDeployment(args, surroundings, async ({ name, stores, home }) => {
      const tiers = await Promise.all(
        stores.map(async ({ tier, location, usage }) => ({ tier, location, ...(await usage()) })),
      );
      const changeLog = home ? await summariseLog(home) : null;
      const rows = tiers.map(({ tier, location, entries = 0, bytes = 0 }) => [
        tier,
        location,
        formatCount(entries),
        formatBytes(bytes),
      ]);
      const held = table([['Tier', 'Where', 'Entries', 'Size'], ...rows], 2);
      return {
        data: { name, tiers, changeLog },
        text: `Cache ${JSON.stringify(name)}\n${held}\n\n${describeLog(changeLog)}`,
      };
    }),
};
