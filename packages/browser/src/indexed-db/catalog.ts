import type { TierRecord } from '@ragtier/core';
import { unwrap } from 'idb';
import { DamageError, decodePage, digestOf, encodePage, type Listing, type Page } from './catalog-page.js';
import { isNamed } from './database.js';
import {
  type Digest,
  hasNumbers,
  type Store,
  type StoredEntry,
  type Totals,
  type Transaction,
} from './schema.js';

export const LISTINGS_PER_PAGE = 64;

/** What a record counts for against `maxBytes`: its bytes, and roughly what its key and listing take. */
export const sizeOf = ({ bytes, tags }: TierRecord): number => bytes.length + 8 * tags.length + 160;

export const totalsFrom = (stored: unknown): Totals | undefined =>
  hasNumbers<Totals>(stored, 'entries', 'bytes', 'openPage', 'counter') ? stored : undefined;

/**
 * The entries and the pages that list them, as one transaction sees them. Each entry is on exactly one page.
 *
 * Pages stand in for indexes on tags, expiry and age. IndexedDB would write a row for each tag of each
 * entry, which costs more than the entry does; a page is one row for 64 entries, and is quick to scan.
 */
export class Catalog {
  readonly totals: Totals;
  readonly #transaction: Transaction<'readwrite'>;
  readonly #pages = new Map<number, Page>();
  readonly #changed = new Set<Page>();

  private constructor(transaction: Transaction<'readwrite'>, totals: Totals) {
    this.#transaction = transaction;
    this.totals = totals;
  }

  static async edit<T>(transaction: Transaction<'readwrite'>, work: (catalog: Catalog) => Promise<T>) {
    const totals = totalsFrom(await transaction.objectStore('notes').get('totals'));
    if (!totals && (await transaction.objectStore('entries').count()) > 0) throw new DamageError();
    const catalog = new Catalog(transaction, totals ?? { entries: 0, bytes: 0, openPage: 0, counter: 0 });
    const result = await work(catalog);
    catalog.#save();
    return result;
  }

  async page(id: number): Promise<Page | undefined> {
    if (this.#pages.has(id)) return this.#pages.get(id);
    const stored = await this.#transaction.objectStore('pages').get(id);
    return stored && this.#adopt(decodePage(stored));
  }

  /** The first pages in the order of one field, as they were ordered when the transaction began. */
  async pagesBy(field: 'turn' | 'soonest', range: IDBKeyRange | null, count: number): Promise<Page[]> {
    const found = await this.#transaction.objectStore('pages').index(field).getAll(range, count);
    return found.map((stored) => this.#adopt(decodePage(stored)));
  }

  async digestsAfter(id: number, count: number): Promise<Digest[]> {
    const found = await this.#transaction
      .objectStore('digests')
      .getAll(IDBKeyRange.lowerBound(id, true), count);
    if (!found.every((digest) => ArrayBuffer.isView(digest.tags))) throw new DamageError();
    return found;
  }

  /** Stores at most a page of records, in place of any that have their keys. */
  async add(records: readonly TierRecord[]): Promise<void> {
    const page = await this.#pageWithRoom(records.length);
    const entries = new Map(records.map((record) => [record.key, toEntry(record, page.id)]));
    const taken = await this.#addNew(entries);
    if (taken.length > 0) {
      await this.dropKeys(taken, () => true);
      await this.#addNew(new Map(taken.map((key) => [key, entries.get(key) as StoredEntry])));
    }
    for (const record of records) {
      const { key, keepUntil, stamp, tags } = record;
      const size = sizeOf(record);
      page.listings.push({ key, size, keepUntil, stamp, tags, hot: false });
      this.totals.entries++;
      this.totals.bytes += size;
    }
    // A drop leaves the digest alone: a tag too many only costs a look at the page.
    const tags = ([] as number[]).concat(...page.listings.map((listing) => listing.tags));
    this.#bare('digests').put({ id: page.id, tags: digestOf(tags) });
    this.#changed.add(page);
  }

  /** Deletes the entries of a page that `isDoomed` picks, and says how many. `totals` follows each one. */
  drop(page: Page, isDoomed: (listing: Listing) => boolean): number {
    const before = page.listings.length;
    page.listings = page.listings.filter((listing) => {
      if (!isDoomed(listing)) return true;
      this.#bare('entries').delete(listing.key);
      this.totals.entries--;
      this.totals.bytes -= listing.size;
      this.#changed.add(page);
      return false;
    });
    return before - page.listings.length;
  }

  async dropKeys(keys: readonly string[], isDoomed: (listing: Listing) => boolean): Promise<void> {
    const store = this.#transaction.objectStore('entries');
    const entries = await Promise.all(keys.map((key) => store.get(key)));
    for (const [index, key] of keys.entries()) {
      const entry = entries[index];
      if (entry === undefined) continue;
      const page = hasNumbers<StoredEntry>(entry, 'page') ? await this.page(entry.page) : undefined;
      if (!page?.listings.some((listing) => listing.key === key)) throw new DamageError();
      this.drop(page, (listing) => listing.key === key && isDoomed(listing));
    }
  }

  setHot(page: Page, listing: Listing, hot: boolean): void {
    if (hot === listing.hot) return;
    listing.hot = hot;
    this.#changed.add(page);
  }

  sendToBack(page: Page): void {
    page.turn = ++this.totals.counter;
    this.#changed.add(page);
  }

  /** Bare requests, for those whose results nobody waits for. */
  #bare(store: Store): IDBObjectStore {
    return unwrap(this.#transaction).objectStore(store);
  }

  /** Gives the keys that were already taken. Most are new, and asking first would double the requests. */
  #addNew(entries: Map<string, StoredEntry>): Promise<string[]> {
    const store = this.#bare('entries');
    const taken: string[] = [];
    let left = entries.size;
    return new Promise((resolve, reject) => {
      for (const [key, entry] of entries) {
        const request = store.add(entry, key);
        const isLast = --left === 0;
        if (isLast) request.onsuccess = () => resolve(taken);
        request.onerror = (event) => {
          if (!isNamed(request.error, 'ConstraintError')) return reject(request.error);
          // Left alone, the error would abort the transaction.
          event.preventDefault();
          event.stopPropagation();
          taken.push(key);
          if (isLast) resolve(taken);
        };
      }
    });
  }

  async #pageWithRoom(count: number): Promise<Page> {
    const open = count < LISTINGS_PER_PAGE ? await this.page(this.totals.openPage) : undefined;
    if (open && open.listings.length + count <= LISTINGS_PER_PAGE) return open;
    const id = ++this.totals.counter;
    this.totals.openPage = id;
    return this.#adopt({ id, turn: id, listings: [] });
  }

  /** A page that is read twice must be one object, or the second copy would undo changes to the first. */
  #adopt(page: Page): Page {
    if (!this.#pages.has(page.id)) this.#pages.set(page.id, page);
    return this.#pages.get(page.id) as Page;
  }

  #save(): void {
    if (this.#changed.size === 0) return;
    for (const page of this.#changed) {
      if (page.listings.length > 0) this.#bare('pages').put(encodePage(page));
      else for (const store of ['pages', 'digests'] as const) this.#bare(store).delete(page.id);
    }
    this.#bare('notes').put(this.totals, 'totals');
  }
}

/** Structured clone would copy the whole buffer behind a view. */
function toEntry({ bytes, keepUntil }: TierRecord, page: number): StoredEntry {
  const own = bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  return { bytes: own.buffer as ArrayBuffer, keepUntil, page };
}
