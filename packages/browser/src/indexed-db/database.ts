import { ClosedError, TimeoutError, UnavailableError } from '@ragtier/core';
import { ignore, messageOf, systemClock } from '@ragtier/core/backend';
import { deleteDB, type IDBPDatabase, openDB, unwrap } from 'idb';
import { watchPage } from '../tabs/page.js';
import { DamageError } from './catalog-page.js';
import {
  ALL_STORES,
  createStores,
  databaseName,
  type Schema,
  type Store,
  type Transaction,
  VERSION,
} from './schema.js';

/** Callers give up much sooner. This frees a connection that never answers, so that a later call gets a new one. */
const PATIENCE = 5000;
const QUOTA_ERROR = 'QuotaExceededError';

type Connection = Promise<IDBPDatabase<Schema>>;
type Work<Mode extends IDBTransactionMode, T> = (transaction: Transaction<Mode>) => Promise<T>;

export const isNamed = (error: unknown, ...names: string[]): boolean =>
  names.includes((error as Error | null | undefined)?.name ?? '');

export const isOverQuota = (error: unknown): boolean => isNamed(error, QUOTA_ERROR);

/** Browsers keep a large value in a file of its own. These are their names for its loss. */
const isDamage = (error: unknown): boolean =>
  error instanceof DamageError || isNamed(error, 'NotReadableError', 'NotFoundError', 'UnknownError');

function abort(transaction: { abort(): void } | undefined): void {
  try {
    transaction?.abort();
  } catch {
    // It has already ended.
  }
}

/** One cache's database: opened on first use, and again whenever the connection is lost. */
export class Database {
  readonly name: string;
  /** Called when the database is taken away, as by clearing site data. */
  onLost: () => void = ignore;
  #connection: Connection | undefined;
  readonly #writing = new Set<Transaction<'readwrite'>>();
  #unwatch: (() => void) | undefined;
  #isClosed = false;

  constructor(cacheName: string) {
    this.name = databaseName(cacheName);
  }

  read<T>(stores: Store[], work: Work<'readonly', T>): Promise<T> {
    return this.#run((database) => {
      const transaction = database.transaction(stores, 'readonly');
      transaction.done.catch(ignore);
      return work(transaction);
    });
  }

  /** The path of every hit, so it spares itself idb's proxies and waits for the last request alone. */
  getEach(store: Store, keys: readonly string[]): Promise<unknown[]> {
    return this.#run(async (database) => {
      const transaction = unwrap(database).transaction(store);
      const requests = keys.map((key) => transaction.objectStore(store).get(key));
      await new Promise((resolve, reject) => {
        const last = requests.at(-1);
        if (!last) return resolve(undefined);
        // Requests end in order, and one that fails aborts the rest.
        last.onsuccess = resolve;
        last.onerror = () => reject(transaction.error ?? last.error);
      });
      return requests.map((request) => request.result);
    });
  }

  /** Commits all of `work` or none. It may await nothing but the transaction's requests, and may be run twice. */
  write<T>(
    stores: Store[],
    work: Work<'readwrite', T>,
    durability: IDBTransactionDurability = 'relaxed',
  ): Promise<T> {
    return this.#run(async (database) => {
      const transaction = database.transaction(stores, 'readwrite', { durability });
      this.#writing.add(transaction);
      try {
        return (await Promise.all([work(transaction), transaction.done]))[0];
      } catch (error) {
        abort(transaction);
        // Requests fail with a bare AbortError; the cause, such as the quota, is on the transaction.
        const cause = transaction.error ?? error;
        // Chromium gives this one no message.
        throw isOverQuota(cause)
          ? new DOMException('The site is over its storage quota.', QUOTA_ERROR)
          : cause;
      } finally {
        this.#writing.delete(transaction);
      }
    });
  }

  /** Needs no free space, so it works over the quota too. */
  async empty(stores: Store[]): Promise<void> {
    const clear: Work<'readwrite', unknown> = (transaction) =>
      Promise.all(stores.map((store) => transaction.objectStore(store).clear()));
    await this.write(stores, clear, 'strict');
  }

  /** Empties `stores` and tries again if `attempt` finds damage. A lost connection has had its retry by then. */
  async mending<T>(stores: Store[], attempt: () => Promise<T>): Promise<T> {
    try {
      return await attempt();
    } catch (error) {
      if (!isDamage(error)) throw error;
      await this.empty(stores);
      return attempt();
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#unwatch?.();
    this.#disconnect();
  }

  async #run<T>(use: (database: IDBPDatabase<Schema>) => Promise<T>, isRetry = false): Promise<T> {
    if (this.#isClosed) throw new ClosedError('The cache is closed.');
    this.#connection ??= this.#open();
    const connection = this.#connection;
    let cancel = ignore;
    try {
      return await new Promise<T>((resolve, reject) => {
        const giveUp = () => reject(new TimeoutError('IndexedDB does not answer; another tab may block it.'));
        cancel = systemClock.setTimer(giveUp, PATIENCE, true);
        connection.then(use).then(resolve, reject);
      });
    } catch (error) {
      // A closed connection gives InvalidStateError, and one that WebKit has lost gives UnknownError.
      if (isNamed(error, 'InvalidStateError', 'UnknownError', 'TimeoutError')) this.#disconnect(connection);
      const isWorthRetrying =
        connection !== this.#connection && !isNamed(error, 'TimeoutError', 'UnavailableError');
      if (isRetry || !isWorthRetrying) throw error;
    } finally {
      cancel();
    }
    return this.#run(use, true);
  }

  #open(): Connection {
    this.#unwatch ??= watchPage({
      pause: (frozen) => {
        // A page frozen inside a transaction would block the other tabs. The work runs again when it thaws.
        if (frozen) for (const transaction of this.#writing) abort(transaction);
        this.#disconnect();
      },
    });
    const connection: Connection = connect(this.name, () => {
      this.#disconnect(connection);
      this.onLost();
    });
    connection.catch(() => this.#disconnect(connection));
    return connection;
  }

  #disconnect(connection = this.#connection): void {
    if (connection === this.#connection) this.#connection = undefined;
    connection?.then((database) => database.close(), ignore);
  }
}

async function connect(name: string, lost: () => void): Connection {
  try {
    if (!globalThis.indexedDB) throw new UnavailableError('This browser has no IndexedDB.');
    const database = await openDB<Schema>(name, VERSION, {
      upgrade(empty, _from, _to, transaction) {
        transaction.done.catch(ignore);
        createStores(empty);
      },
      blocking: lost,
      terminated: lost,
    });
    if (ALL_STORES.every((store) => database.objectStoreNames.contains(store))) return database;
    database.close();
    await deleteDB(name);
    throw new Error(`The database ${name} lacked its stores, and was deleted.`);
  } catch (error) {
    if (!isNamed(error, 'SecurityError')) throw error;
    throw new UnavailableError(`IndexedDB is forbidden here: ${messageOf(error)}`, { cause: error });
  }
}
