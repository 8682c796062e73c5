import { stringify } from 'safe-stable-stringify';
import { OURS } from '../harness/case.ts';
import { atEnd, type Store } from '../harness/resources.ts';
import type { Contender, OpenPeer, Params, Setup } from './contender.ts';

// Loaded on demand, so that a side's process holds no other side's library.
const peers = {
  bentocache: async () => (await import('./bentocache.ts')).open,
  cacheable: async () => (await import('./keyv-peers.ts')).openCacheable,
  'cache-manager': async () => (await import('./keyv-peers.ts')).openCacheManager,
  'async-cache-dedupe': async () => (await import('./async-cache-dedupe.ts')).open,
} satisfies Record<string, () => Promise<OpenPeer>>;

type Peer = keyof typeof peers;
export const untracked = Object.keys(peers) as Peer[];
export const tracking = ['bentocache+tags', 'cacheable+tags', 'async-cache-dedupe+tags'] as const;
export type Name = typeof OURS | Peer | (typeof tracking)[number];

/** Peers are quickest when they track nothing, so that is how they run unless a row says otherwise. */
export const plainSides: Name[] = [OURS, ...untracked];
/** bentocache is the only peer with a driver for better-sqlite3. */
export const sidesOn: Record<Store, Name[]> = { redis: plainSides, sqlite: [OURS, 'bentocache'] };

/** Tells requests apart as a retriever does by default. */
const keyFor = (query: string, params: Params) =>
  `faq:${stringify(params)}:${query.normalize().trim().replace(/\s+/g, ' ').toLowerCase()}`;

async function openPeer(name: Name, setup: Setup): Promise<Contender> {
  const [peer, tags] = name.split('+') as [Peer, string?];
  const opened = await (await peers[peer]())(setup, tags !== undefined);
  return { ...opened, search: (query, params) => opened.read(keyFor(query, params), query) };
}

/** It is closed when the process ends. */
export async function openContender(name: Name, setup: Setup): Promise<Contender> {
  const contender = name === OURS ? (await import('./ragtier.ts')).open(setup) : await openPeer(name, setup);
  atEnd(() => contender.close());
  return contender;
}
