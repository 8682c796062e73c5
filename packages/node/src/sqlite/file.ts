import { setTimeout as sleep } from 'node:timers/promises';
import { ClosedError, RagtierError, UnavailableError } from '@ragtier/core';
import { messageOf } from '@ragtier/core/backend';
import { type Connect, codeOf, isBusy, isDamage, loadBinding } from './binding.js';
import { Checkpointer } from './checkpointer.js';
import { type Connection, openConnection, type Target } from './connection.js';

/** How long a call keeps trying a file that others have locked, in ms. */
export const PATIENCE = 2000;

/** Failures to open that waiting will not mend. */
const HOPELESS =
  /^(EACCES|EPERM|EROFS|ENOTDIR|EEXIST|ENOENT|ELOOP|ENAMETOOLONG|ERR_ACCESS_DENIED|SQLITE_READONLY)$/;

/** A file can go missing while we open it, as another process replaces it. Windows refuses it until it is gone. */
const isBeingReplaced = (error: unknown): boolean =>
  (process.platform === 'win32' ? /^(ENOENT|EPERM|EBUSY)$/ : /^ENOENT$/).test(codeOf(error));

type Work<T> = (connection: Connection) => T | Promise<T>;

/** The file under a tier, a log and a lock. It opens on demand, waits out locks, and replaces itself. */
export class SqliteFile {
  readonly #target: Target;
  readonly #checkpointer: Checkpointer;
  readonly #farewells: (() => void)[] = [];
  #connect: Connect | undefined;
  #connection: Connection | undefined;
  #opening: Promise<Connection> | undefined;
  #closing: Promise<void> | undefined;
  #hasOpened = false;
  #isClosed = false;
  #ruined: string | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #checkpoint: Promise<void> | undefined;
  #walBytes = 0;
  /** The WAL's size when a checkpoint last failed, so that each write does not try again. */
  #stuckAt = 0;

  constructor(target: Target) {
    this.#target = target;
    this.#checkpointer = new Checkpointer(target.report);
  }

  /** For polling, which must not open the file. */
  get current(): Connection | undefined {
    return this.#connection;
  }

  /** `work` may run more than once. It may be reading a deleted file, unless it calls `confirm`. */
  read<T>(work: Work<T>): Promise<T> {
    return this.#closing ? this.#refuse() : this.#attempt(work, performance.now() + PATIENCE);
  }

  /** Writes run in the order of their calls, and count only if the file is still in place afterwards. */
  write<T>(work: (connection: Connection) => T): Promise<T> {
    if (this.#closing) return this.#refuse();
    const deadline = performance.now() + PATIENCE;
    const result = this.#lastWrite.then(() =>
      this.#attempt((connection) => {
        const value = work(connection);
        this.confirm(connection);
        this.#tendWal(connection);
        return value;
      }, deadline),
    );
    this.#lastWrite = result.catch(() => {});
    return result;
  }

  /** Makes the work in hand start again on a new file if this one was deleted or replaced. */
  confirm(connection: Connection): void {
    if (connection.isInPlace()) return;
    throw Object.assign(new Error('it was deleted or replaced while open'), { code: 'SQLITE_CORRUPT' });
  }

  /** For bulk writers to wait on, so that the WAL cannot outrun its checkpoints. */
  backlog(): Promise<void> | undefined {
    return this.#walBytes > 2 * this.#target.walLimit ? this.#checkpoint : undefined;
  }

  /** Overwrites the database's old pages and empties the WAL, so that nothing deleted is left in either. */
  wipe(): Promise<void> {
    return this.read(async (connection) => {
      if (this.#closing) return this.#refuse();
      const done = await this.#checkpointer.run(connection, 'TRUNCATE');
      this.confirm(connection);
      if (!done) throw Object.assign(new Error('database is locked by a reader'), { code: 'SQLITE_BUSY' });
    });
  }

  onClose(farewell: () => void): void {
    this.#farewells.push(farewell);
  }

  /** Lets the calls that were made before it finish. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    await this.#lastWrite;
    await this.#opening?.catch(() => {});
    await this.#checkpointer.close();
    for (const farewell of this.#farewells) {
      try {
        farewell();
      } catch {
        // Heat and leases are not worth waiting for a lock, or failing a close.
      }
    }
    this.#connection?.close();
    this.#connection = undefined;
    this.#isClosed = true;
  }

  #refuse(): Promise<never> {
    return Promise.reject(new ClosedError(`${this.#target.path} is closed.`));
  }

  async #attempt<T>(work: Work<T>, deadline: number): Promise<T> {
    for (let tries = 1; !this.#isClosed; tries++) {
      let connection = this.#connection;
      try {
        connection ??= await this.#open();
        return await work(connection);
      } catch (error) {
        // Another call found the damage first, and closed the connection under this one.
        const wasDropped = connection !== undefined && connection !== this.#connection;
        if (connection && !wasDropped && isDamage(error)) this.#drop(connection, error);
        const mayPass = wasDropped || isBusy(error) || isDamage(error) || isBeingReplaced(error);
        if (!mayPass || (tries > 2 && performance.now() > deadline)) throw this.#explain(error);
      }
      // Short and uneven, so that a process that has waited long is as likely to win as one that has not.
      await sleep(1 + Math.random() * Math.min(tries, 4));
    }
    return this.#refuse();
  }

  #open(): Promise<Connection> {
    this.#opening ??= (async () => {
      this.#connect ??= await loadBinding();
      const connection = await openConnection(this.#connect, this.#target, this.#ruined);
      if (this.#isClosed) {
        connection.close();
        return this.#refuse();
      }
      this.#hasOpened = true;
      this.#ruined = undefined;
      this.#connection = connection;
      return connection;
    })().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  #drop(connection: Connection, cause: unknown): void {
    this.#connection = undefined;
    try {
      // Only this very file is condemned: another process may already have put a sound one in its place.
      this.#ruined = connection.identity();
    } finally {
      connection.close();
    }
    this.#target.report(new Error(`${this.#target.path} starts afresh: ${messageOf(cause)}.`, { cause }));
  }

  #explain(cause: unknown): Error {
    const isHopeless = cause instanceof UnavailableError || HOPELESS.test(codeOf(cause));
    // Once it has opened, others may be logging changes in it, and running alone would miss them.
    if (cause instanceof RagtierError && !(isHopeless && this.#hasOpened)) return cause;
    const message = `Cannot use ${this.#target.path}: ${messageOf(cause)}`;
    return new (isHopeless && !this.#hasOpened ? UnavailableError : Error)(message, { cause });
  }

  #tendWal(connection: Connection): void {
    this.#walBytes = connection.walBytes();
    if (this.#walBytes < this.#stuckAt) this.#stuckAt = 0;
    if (this.#checkpoint || this.#walBytes <= this.#stuckAt + this.#target.walLimit) return;
    this.#checkpoint = this.#checkpointer
      .run(connection, 'RESTART')
      .catch((error) => {
        if (!isBusy(error) && connection === this.#connection) this.#target.report(this.#explain(error));
        return false;
      })
      .then((done) => {
        this.#stuckAt = done ? 0 : this.#walBytes;
        this.#checkpoint = undefined;
      });
  }
}
