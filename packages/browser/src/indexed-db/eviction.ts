import type { Catalog } from './catalog.js';
import { DamageError } from './catalog-page.js';

/** Bounds the work that one transaction does between two turns of the event loop. */
const PAGES_PER_STEP = 4;
const MOST_HITS = 10_000;

/** Drops some expired entries. Says whether there may be more. */
export async function sweep(catalog: Catalog, now: number): Promise<boolean> {
  const pages = await catalog.pagesBy('soonest', IDBKeyRange.upperBound(now), PAGES_PER_STEP);
  let dropped = 0;
  for (const page of pages) dropped += catalog.drop(page, (listing) => listing.keepUntil <= now);
  if (pages.length > 0 && dropped === 0) throw new DamageError();
  return pages.length === PAGES_PER_STEP;
}

/**
 * Second-chance eviction: the oldest entries go first, but one that was read stays for another round.
 * Reads are noted in memory, and reach the catalog now and then, for other tabs and later visits.
 */
export class Eviction {
  /** The page of each key that was read. */
  readonly #hits = new Map<string, number>();

  noteHit(key: string, page: number): void {
    if (this.#hits.size < MOST_HITS) this.#hits.set(key, page);
  }

  /** Writes down some of the reads. Says whether there are more. */
  async saveHits(catalog: Catalog): Promise<boolean> {
    const ids = [...new Set(this.#hits.values())];
    const step = ids.slice(0, PAGES_PER_STEP);
    for (const id of step) {
      const page = await catalog.page(id);
      if (!page) continue;
      for (const listing of page.listings)
        if (this.#hits.has(listing.key)) catalog.setHot(page, listing, true);
    }
    for (const [key, id] of this.#hits) if (step.includes(id)) this.#hits.delete(key);
    return ids.length > step.length;
  }

  /** Takes a step towards holding at most `limit` bytes. Says whether it got there. */
  async shrink(catalog: Catalog, limit: number, now: number): Promise<boolean> {
    const isOver = () => catalog.totals.bytes > limit;
    if (!isOver()) return true;
    if ((await sweep(catalog, now)) || !isOver()) return !isOver();

    const pages = await catalog.pagesBy('turn', null, PAGES_PER_STEP);
    if (pages.length === 0) throw new DamageError();
    for (const page of pages) {
      catalog.drop(page, ({ key, hot }) => isOver() && !hot && !this.#hits.has(key));
      if (!isOver()) return true;
      for (const listing of page.listings) {
        catalog.setHot(page, listing, false);
        this.#hits.delete(listing.key);
      }
      catalog.sendToBack(page);
    }
    return false;
  }
}
