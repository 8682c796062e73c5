import {
  type BackendContext,
  backoff,
  coalesced,
  LONGEST_BEAT,
  messageOf,
  SHORTEST_BEAT,
  systemClock,
} from '@ragtier/core/backend';
import { Connection, Overtaken, type Progress } from './connection.js';
import { Election } from './election.js';
import type { LocalCopy } from './local-copy.js';
import type { FeedSource } from './option.js';

const retryDelay = (failures: number) => backoff(failures, 250, 15_000) * (1 - 0.5 * systemClock.random());

/**
 * Keeps the local copy up with the server. One tab holds a stream for all. Any tab can also poll, with a request
 * that ends as soon as it has caught up, when it cannot rely on that stream.
 */
export class Subscription {
  /** The series that the server last gave this tab. */
  series: string | undefined;
  readonly #election: Election;
  readonly #beat: number;
  /** Set for as long as this tab leads. */
  #stream: Connection | undefined;
  #streamFailures = 0;
  #stopRetry: (() => void) | undefined;
  #poll: Connection | undefined;
  #pollFailures = 0;
  #nextPollAt = 0;
  #isPaused = false;

  constructor(
    private readonly source: FeedSource,
    private readonly copy: LocalCopy,
    private readonly context: BackendContext,
    private readonly wake: () => void,
  ) {
    // With no lag allowed every read polls, and heartbeats only show that the stream is alive.
    this.#beat = Math.round(
      Math.min(Math.max(context.maxChangeLag / 3 || LONGEST_BEAT, SHORTEST_BEAT), LONGEST_BEAT),
    );
    this.#election = new Election(JSON.stringify([context.name, source.url, copy.isShared]), {
      lead: () => void this.#hold(),
      stepDown: () => this.#release(),
      news: (hasChanges) => {
        if (!copy.isShared && hasChanges) void this.poll();
        else if (copy.isShared && context.maxChangeLag > 0) wake();
      },
    });
  }

  /** Catches up by a request that starts after this call, and tells whether that worked. */
  readonly poll = coalesced(async (): Promise<boolean> => {
    if (this.#isPaused || performance.now() < this.#nextPollAt) return false;
    const { series } = this;
    let outcome = await this.#pollOnce();
    if (outcome === 'overtaken' && !this.#isPaused) outcome = await this.#pollOnce();
    if (this.#isPaused) return false;
    if (outcome === 'ended' && this.#stream && (this.#pollFailures > 0 || series !== this.series)) {
      // The server is back, or follows another scope now: the stream need not find that out for itself.
      this.#release();
      void this.#hold();
    }
    if (outcome === 'ended') this.#pollFailures = 0;
    else this.#nextPollAt = performance.now() + retryDelay(this.#pollFailures++);
    // Not before, so that the stream starts from a bookmark.
    this.#election.stand();
    return outcome === 'ended';
  });

  /** A request under way would keep the page out of the back/forward cache. */
  pause(): void {
    this.#isPaused = true;
    this.#poll?.stop();
    this.#election.withdraw();
  }

  resume(): void {
    this.#isPaused = false;
  }

  endBackoff(): void {
    this.#nextPollAt = 0;
  }

  close(): void {
    this.pause();
    this.#election.close();
  }

  #pollOnce() {
    this.#poll = this.#connect(undefined);
    return this.#outcomeOf(this.#poll);
  }

  async #hold(): Promise<void> {
    const stream = this.#connect(this.#beat);
    const startedAt = performance.now();
    this.#stream = stream;
    const outcome = await this.#outcomeOf(stream);
    if (this.#stream !== stream) return;
    // One that ends at once, or is never heard from, was no success.
    if (performance.now() - startedAt > (outcome === 'ended' ? 1000 : 3 * LONGEST_BEAT))
      this.#streamFailures = 0;
    this.#stopRetry = systemClock.setTimer(() => void this.#hold(), retryDelay(this.#streamFailures++), true);
  }

  #release(): void {
    this.#stopRetry?.();
    this.#stream?.stop();
    this.#stream = undefined;
  }

  #connect(beat: number | undefined): Connection {
    const { source, copy, context } = this;
    const copied = ({ series, hasChanges, asOf }: Progress) => {
      this.series = series;
      this.#nextPollAt = 0;
      if (beat) this.#election.announce(hasChanges);
      // Waking the cache for a time that is already too old would only make it poll again, without end.
      const isRecent = asOf !== undefined && context.clock.now() - asOf < context.maxChangeLag / 2;
      if (hasChanges || isRecent) this.wake();
    };
    return new Connection({ source, copy, clock: context.clock, beat, copied });
  }

  async #outcomeOf(connection: Connection): Promise<'ended' | 'overtaken' | 'failed'> {
    try {
      await connection.run();
      return 'ended';
    } catch (cause) {
      if (cause instanceof Overtaken) return 'overtaken';
      this.context.report('feed', new Error(`The change feed failed: ${messageOf(cause)}`, { cause }));
      return 'failed';
    }
  }
}
