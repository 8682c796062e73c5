import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type { Connection } from './connection.js';

/** Both copy the whole WAL into the database. `TRUNCATE` also empties the WAL's file. */
export type CheckpointMode = 'RESTART' | 'TRUNCATE';

type Reply = { readonly done: boolean } | { readonly message: string; readonly code: string };

const IDLE_LIFE = 30_000;

/** Text, so that there is no file for a bundler to lose. It keeps no database open between requests. */
const WORKER = `
  const { parentPort, workerData } = require('node:worker_threads');
  const { statSync } = require('node:fs');
  const Sqlite = require(workerData);
  parentPort.on('message', ({ path, inodes, mode }) => {
    const inPlace = () =>
      inodes.every(([file, inode]) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino === inode);
    let database, reply;
    try {
      // A wait that ends in an error aborts the process if it is exiting. Only checkpoints wait: they give a row.
      if (inPlace()) database = new Sqlite(path, { fileMustExist: true, timeout: 0 });
      // This attaches the WAL. Had the files been replaced meanwhile, it would be another database's.
      database?.exec('PRAGMA schema_version');
      if (database && inPlace()) {
        // The passive pass does most of the copying without holding up any writer.
        database.exec('PRAGMA wal_checkpoint(PASSIVE); PRAGMA busy_timeout = 200');
        reply = { done: database.pragma('wal_checkpoint(' + mode + ')', { simple: true }) === 0 };
      }
    } catch ({ message, code }) {
      reply = { message, code };
    }
    database?.close();
    parentPort.postMessage(reply ?? { done: false });
  });
`;

/** Checkpoints on a thread, started when first needed: each one syncs the disk twice, which can take long. */
export class Checkpointer {
  readonly #report: (error: unknown) => void;
  #worker: Worker | undefined;
  #hasThreads = true;
  #idleTimer: NodeJS.Timeout | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(report: (error: unknown) => void) {
    this.#report = report;
  }

  /** Tells whether it finished; a reader or writer that stays can prevent that. */
  run(connection: Connection, mode: CheckpointMode): Promise<boolean> {
    const result = this.#last.then(async () => {
      const reply = this.#hasThreads ? await this.#ask(connection, mode) : undefined;
      if (!reply) return connection.sql.number(`PRAGMA wal_checkpoint(${mode})`) === 0;
      if ('done' in reply) return reply.done;
      throw Object.assign(new Error(reply.message), { code: reply.code });
    });
    this.#last = result.catch(() => {});
    return result;
  }

  async close(): Promise<void> {
    await this.#last;
    await this.#stop();
  }

  async #ask({ path, inodes }: Connection, mode: CheckpointMode): Promise<Reply | undefined> {
    clearTimeout(this.#idleTimer);
    try {
      this.#worker ??= new Worker(WORKER, {
        eval: true,
        execArgv: [],
        workerData: createRequire(import.meta.url).resolve('better-sqlite3'),
      });
      this.#worker.ref();
      this.#worker.postMessage({ path, inodes, mode });
      const [reply] = await once(this.#worker, 'message');
      this.#worker.unref();
      this.#idleTimer = setTimeout(() => this.#stop(), IDLE_LIFE).unref();
      return reply;
    } catch (cause) {
      this.#hasThreads = false;
      this.#report(
        new Error('No worker thread could start, so checkpoints will run on this one.', { cause }),
      );
      return undefined;
    }
  }

  async #stop(): Promise<void> {
    clearTimeout(this.#idleTimer);
    const worker = this.#worker;
    this.#worker = undefined;
    await worker?.terminate();
  }
}
