import type { CacheStats } from 'ragtier';
import { api } from './api.js';
import { about, cache } from './cache.js';
import { byId, element } from './dom.js';

const NAMES: Record<string, string> = {
  sqlJs: 'sql.js',
  indexedDB: 'IndexedDB',
  redis: 'Redis',
  sqlite: 'SQLite',
  origin: 'Origin',
};
const MAX_CELLS = 24;

export const tierName = (tier: string) => NAMES[tier] ?? tier;

const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? '' : 's'}`;

function row(tier: string, name: string, filled: number, caption: string): HTMLElement {
  const cells = Array.from({ length: MAX_CELLS }, (_, at) =>
    element('i', { className: at < filled ? 'on' : '' }),
  );
  return element(
    'li',
    { className: tier },
    element(
      'div',
      { className: 'row' },
      element('b', {}, name),
      element('span', { className: 'note' }, caption),
    ),
    element('div', { className: 'cells', ariaHidden: 'true' }, ...cells),
  );
}

/** Memory knows how much it holds. The lower tiers are shared, so they count what this instance wrote. */
const rows = ({ tiers }: CacheStats) =>
  Object.entries(tiers).map(([tier, { entries, writes = 0, hits, available }]) => {
    const stored = entries === undefined ? `${writes} written` : `${entries} held`;
    const caption = available ? `${stored} · ${count(hits, 'hit')}` : 'not available';
    return row(tier, tierName(tier), entries ?? writes, caption);
  });

let server: CacheStats | undefined;

export async function showTiers(): Promise<void> {
  const latest = await api<CacheStats>('stats').catch(() => undefined);
  server = latest ?? server;
  byId('offline').hidden = latest !== undefined;

  const browser = cache.stats();
  const searches = [browser.retrievers.passages, server?.retrievers.passages];
  const saved = searches.reduce((sum, stats) => sum + (stats ? stats.hits + stats.sharedLoads : 0), 0);
  byId('saved').textContent = String(saved);
  byId('browser-tiers').replaceChildren(...rows(browser));
  if (!server) return;
  const calls = server.retrievers.passages?.loads ?? 0;
  const origin = row('origin', 'Origin', calls, `${about.engine} · ${count(calls, 'call')}`);
  byId('server-tiers').replaceChildren(...rows(server), origin);
}
