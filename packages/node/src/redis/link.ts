import { ClosedError } from '@ragtier/core';
import type { Client } from './client.js';
import { failure, isRefusal } from './failure.js';

export interface LinkOptions<C extends Client> {
  /** Gives an unconnected client. */
  create(): C | Promise<C>;
  connected(): void;
  /** How long a call may go unanswered before its connection counts as half-open, in ms. */
  readonly patience: number;
}

/** The watchdog looks this many times within `patience`. Counting looks makes a blocked event loop harmless. */
const LOOKS = 3;
const FIRST_RETRY = 50;
const SLOWEST_RETRY = 1000;

/** One try at connecting, and the connection that came of it. */
class Session<C> {
  client: C | undefined;
  /** Why it ended. */
  failure: Error | undefined;
  /** The calls still unanswered, by the look of the watchdog in which they began, newest first. */
  readonly rounds = [{ unanswered: 0 }];
  pending = 0;
  /** The deadline for connecting, then the watchdog. */
  timer: NodeJS.Timeout | undefined;
}

/**
 * Keeps one connection up. Calls wait for the first attempt, and are refused at once while it is down.
 * It keeps the process alive only while a call is waiting.
 */
export class Link<C extends Client> {
  readonly #options: LinkOptions<C>;
  readonly #firstAttempt = deferred();
  #session = new Session<C>();
  #state: 'new' | 'connecting' | 'up' | 'down' | 'closed' = 'new';
  #lastFailure: Error | undefined;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(options: LinkOptions<C>) {
    this.#options = options;
  }

  get isUp(): boolean {
    return this.#state === 'up';
  }

  run<T>(task: (client: C) => Promise<T>): Promise<T> {
    if (this.#state !== 'up') {
      if (this.#lastFailure) return Promise.reject(this.#lastFailure);
      this.connect();
      this.#session.timer?.ref();
      return this.#firstAttempt.promise.then(() => this.run(task));
    }
    const session = this.#session;
    const round = session.rounds[0] as { unanswered: number };
    const answered = () => {
      round.unanswered--;
      if (--session.pending === 0) session.timer?.unref();
    };
    const reply = task(session.client as C);
    round.unanswered++;
    if (session.pending++ === 0) session.timer?.ref();
    return reply.then(
      (value) => {
        answered();
        return value;
      },
      (error) => {
        answered();
        // After a failover the old master is a replica, and only a new connection finds the new one.
        if (isRefusal(error, 'READONLY')) this.#end(session, error);
        throw session.failure ?? failure(session.client, error);
      },
    );
  }

  /** Tries now, unless it is connected or trying. */
  connect(): void {
    if (this.#state !== 'new' && this.#state !== 'down') return;
    clearTimeout(this.#retry);
    const session = new Session<C>();
    this.#session = session;
    this.#state = 'connecting';
    // Later attempts get longer, in case the way to the server is only slow.
    const deadline = this.#options.patience * Math.min(1 + this.#failures / 2, 4);
    session.timer = setTimeout(() => this.#end(session, `no answer within ${deadline} ms`), deadline).unref();
    this.#open(session).catch((error) => this.#end(session, error));
  }

  close(): void {
    this.#end(this.#session, 'the cache is closed');
    clearTimeout(this.#retry);
    this.#state = 'closed';
    this.#lastFailure = new ClosedError('The connection to Redis is closed.');
  }

  async #open(session: Session<C>): Promise<void> {
    const client: Client = await this.#options.create();
    if (session.failure) return;
    session.client = client as C;
    // Any error ends the session: after a refused SELECT, ioredis would go on in database 0.
    client.on('error', (error) => this.#end(session, error));
    client.on('end', () => this.#end(session, 'the connection was closed'));
    await client.connect();
    await client.ping();
    if (session.failure) return;
    clearTimeout(session.timer);
    session.timer = setInterval(() => this.#look(session), this.#options.patience / LOOKS).unref();
    this.#state = 'up';
    this.#failures = 0;
    this.#firstAttempt.resolve();
    this.#options.connected();
  }

  #look(session: Session<C>): void {
    session.rounds.unshift({ unanswered: 0 });
    if (session.rounds.splice(LOOKS + 1)[0]?.unanswered) {
      this.#end(session, `no answer within ${this.#options.patience} ms`);
    }
  }

  #end(session: Session<C>, cause: unknown): void {
    if (session.failure) return;
    session.failure = failure(session.client, cause);
    if (session.client?.status !== 'end') session.client?.disconnect();
    clearTimeout(session.timer);
    this.#state = 'down';
    this.#lastFailure = session.failure;
    this.#firstAttempt.resolve();
    const delay = Math.min(FIRST_RETRY * 2 ** this.#failures++, SLOWEST_RETRY);
    this.#retry = setTimeout(() => this.connect(), delay * (0.5 + Math.random() / 2)).unref();
  }
}

function deferred() {
  let resolve = () => {};
  const promise = new Promise<void>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
