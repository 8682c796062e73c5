import { type ChangeLog, memoryChangeLog, UnavailableError } from '@ragtier/core';
import type { Database } from '../indexed-db/database.js';
import { type Bookmark, hasNumbers } from '../indexed-db/schema.js';

/** In the log's own store, so that it goes whenever the log starts afresh. */
const BOOKMARK = -1;

const checked = (value: unknown): Bookmark | undefined =>
  hasNumbers<Bookmark>(value, 'asOf') &&
  [value.url, value.series, value.cursor].every((text) => typeof text === 'string')
    ? value
    : undefined;

export interface SharedStore {
  readonly log: ChangeLog;
  readonly database: Database;
}

/** The log that the server's changes are copied into, and how far that has got: in IndexedDB, or else in memory. */
export class LocalCopy {
  #shared: SharedStore | undefined;
  #hasOpened = false;
  readonly #ownLog = memoryChangeLog();
  #ownBookmark: Bookmark | undefined;

  constructor(shared: SharedStore | undefined) {
    this.#shared = shared;
  }

  /** Whether what another tab copies arrives here too. */
  get isShared(): boolean {
    return this.#shared !== undefined;
  }

  withLog<T>(work: (log: ChangeLog) => Promise<T>): Promise<T> {
    return this.#use((shared) => work(shared?.log ?? this.#ownLog));
  }

  bookmark(): Promise<Bookmark | undefined> {
    return this.#use(async (shared) =>
      shared
        ? checked(await shared.database.read(['changes'], (all) => all.objectStore('changes').get(BOOKMARK)))
        : this.#ownBookmark,
    );
  }

  /** Atomic. If `next` throws, the bookmark stays. */
  moveBookmark(next: (current: Bookmark | undefined) => Bookmark): Promise<void> {
    return this.#use(async (shared) => {
      if (!shared) this.#ownBookmark = next(this.#ownBookmark);
      await shared?.database.write(['changes'], async (transaction) => {
        const store = transaction.objectStore('changes');
        await store.put(next(checked(await store.get(BOOKMARK))), BOOKMARK);
      });
    });
  }

  /** Left to itself, the cache would replace a log that cannot be opened, and the feed along with it. */
  async #use<T>(work: (shared: SharedStore | undefined) => Promise<T>): Promise<T> {
    try {
      const result = await work(this.#shared);
      this.#hasOpened = true;
      return result;
    } catch (error) {
      if (!(error instanceof UnavailableError) || (this.#hasOpened && this.#shared)) throw error;
      this.#shared = undefined;
      return work(undefined);
    }
  }
}
