import { type Clock, TimeoutError } from '@ragtier/core';
import { FEED_QUERY, type FeedMessage, randomId, recordsOfMessage, systemClock } from '@ragtier/core/backend';
import type { Bookmark } from '../indexed-db/schema.js';
import type { LocalCopy } from './local-copy.js';
import { readMessages } from './messages.js';
import type { FeedSource } from './option.js';

/** Another tab has started the copy afresh, so this connection's place no longer fits it. */
export class Overtaken extends Error {}

export interface Progress {
  readonly series: string;
  readonly hasChanges: boolean;
  /** Set if the server has vouched for a later time than before. */
  readonly asOf: number | undefined;
}

export interface ConnectionParts {
  readonly source: FeedSource;
  readonly copy: LocalCopy;
  readonly clock: Clock;
  /** The time between heartbeats. Without it, the server ends its answer once it has caught up. */
  readonly beat: number | undefined;
  /** Called after each batch is in the local log. */
  copied(progress: Progress): void;
}

/** How long the server may be silent, besides two heartbeats. */
const GRACE = 5000;
const NEVER = Number.NEGATIVE_INFINITY;
const NOWHERE = { epoch: 0, position: 0 };

/** One request to the feed, from the bookmark on, whose answer is copied into the local log. */
export class Connection {
  readonly #abort = new AbortController();
  #stopWatchdog: (() => void) | undefined;
  #series: string | undefined;
  #sentAt = 0;
  #completeFor = NEVER;

  constructor(private readonly parts: ConnectionParts) {}

  /** Resolves when the server ends an answer that had caught up, or on `stop`. */
  async run(): Promise<void> {
    const { signal } = this.#abort;
    try {
      await new Promise<void>((resolve, reject) => {
        // An application's own `fetch` may not heed the signal.
        signal.addEventListener('abort', () =>
          signal.reason instanceof TimeoutError ? reject(signal.reason) : resolve(),
        );
        this.#follow().then(resolve, reject);
      });
    } finally {
      this.stop();
    }
  }

  stop(): void {
    this.#stopWatchdog?.();
    this.#abort.abort();
  }

  async #follow(): Promise<void> {
    const { source, copy, clock, beat } = this.parts;
    const { signal } = this.#abort;
    this.#expectMore();
    const from = this.#own(await copy.bookmark());
    this.#series = from?.series;
    const url = new URL(source.url);
    if (from) url.searchParams.set(FEED_QUERY.after, from.cursor);
    if (beat) url.searchParams.set(FEED_QUERY.beat, String(beat));
    // An answer replayed by a service worker or a proxy would vouch for a time that it never saw.
    url.searchParams.set('ragtier-request', randomId().toString(36));

    signal.throwIfAborted();
    this.#sentAt = clock.now();
    const init = { signal, cache: 'no-store', headers: { accept: 'text/event-stream' } } as const;
    for await (const batch of readMessages(await source.fetch(url.href, init))) {
      signal.throwIfAborted();
      this.#expectMore();
      await this.#copy(batch);
    }
    if (!Number.isFinite(this.#completeFor)) throw new Error('The answer ended before it had caught up.');
  }

  async #copy(batch: readonly FeedMessage[]): Promise<void> {
    const { source, copy, clock, copied } = this.parts;
    const { series, cursor } = batch.at(-1) as FeedMessage;
    const isNewSeries = series !== this.#series;
    if (batch.some((message) => message.series !== series) || (isNewSeries && !batch[0]?.afresh)) {
      throw new Error('The server changed series without starting afresh.');
    }
    // Tabs that open together are all told to start afresh. A second `clear` would drop the first tab's results.
    if (isNewSeries && this.#own(await copy.bookmark())?.series === series) throw new Overtaken();

    const now = clock.now();
    const records = batch.flatMap((message) => recordsOfMessage(message, now));
    if (records.length > 0) await copy.withLog((log) => log.append(records, NOWHERE));
    const asOf = this.#vouchedFor(batch, now);
    // Only now: a page that dies between the two steps then copies some changes twice, rather than never.
    await copy.moveBookmark((stored) => {
      const current = this.#own(stored);
      if (!isNewSeries && current?.series !== series) throw new Overtaken();
      const kept = current?.series === series && current.asOf <= clock.now() ? current.asOf : NEVER;
      return { url: source.url, series, cursor, asOf: Math.max(kept, asOf ?? NEVER) };
    });
    this.#series = series;
    copied({ series, hasChanges: records.length > 0, asOf });
  }

  /** A server that is cut off from its log repeats itself, which is no news even if its clock has leapt ahead. */
  #vouchedFor(batch: readonly FeedMessage[], now: number): number | undefined {
    const before = this.#completeFor;
    for (const { completeFor = before } of batch)
      this.#completeFor = Math.max(this.#completeFor, completeFor);
    return this.#completeFor > before ? Math.min(this.#sentAt + this.#completeFor, now) : undefined;
  }

  #own(bookmark: Bookmark | undefined): Bookmark | undefined {
    return bookmark?.url === this.parts.source.url ? bookmark : undefined;
  }

  #expectMore(): void {
    const limit = GRACE + 2 * (this.parts.beat ?? 0);
    const giveUp = () => this.#abort.abort(new TimeoutError(`The server was silent for ${limit} ms.`));
    this.#stopWatchdog?.();
    this.#stopWatchdog = systemClock.setTimer(giveUp, limit, true);
  }
}
