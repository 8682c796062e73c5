import type { Stamp } from '../entry/stamp.js';
import { backoff, coalesced } from '../support/async.js';
import type { Cancel, Clock } from '../support/clock.js';
import { ChangeNotLoggedError, ConfigurationError, messageOf } from '../support/errors.js';
import { type Change, encodeChange, unknownChange } from './change.js';
import type { Follower } from './follower.js';
import { LOG_BOUNDS, PAGE_BOUNDS } from './log.js';
import { countWithin } from './memory-log.js';
import { Mirror } from './mirror.js';
import type { Mark } from './tables.js';

interface Unlogged {
  readonly change: Change;
  readonly record: string;
  readonly mark: Mark;
  readonly resolve?: (stamp: Stamp) => void;
  readonly reject?: (error: Error) => void;
}

const sizeOf = (item: Unlogged) => item.record.length;

/** Gets this instance's changes into the log, and keeps them in force here until they come back from it. */
export class Publisher {
  /** Of the unlogged changes, if any. Its positions are this instance's versions, not the log's. */
  mirror: Mirror | undefined;
  #queue: Unlogged[] = [];
  #bytes = 0;
  /** How many at the front of the queue have had their callers told of a failure. */
  #rejected = 0;
  #loggedSinceRebuild = 0;
  #failures = 0;
  #stopRetry: Cancel | undefined;
  #closed = false;

  constructor(
    private readonly follower: Follower,
    private readonly clock: Clock,
    private readonly onFailure: () => void,
  ) {}

  get unlogged(): Change[] {
    return this.#queue.map((item) => item.change);
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  get backlog(): number {
    return this.#queue.length;
  }

  publish(change: Change, mark: Mark): Promise<Stamp> {
    return new Promise((resolve, reject) => {
      this.#enqueue({ change, mark, record: encodeChange(change), resolve, reject });
      void this.send();
    });
  }

  /** Tries now to log all that is waiting. */
  readonly send = coalesced(async () => {
    this.#stopRetry?.();
    try {
      while (this.#queue.length > 0 && !this.#closed) await this.#sendBatch();
      this.#failures = 0;
    } catch (error) {
      this.#fail(error);
    }
  });

  close(): void {
    this.#closed = true;
    this.#stopRetry?.();
    this.#rejectAll(new ChangeNotLoggedError('The cache was closed before the change reached the log.'));
  }

  #enqueue(item: Unlogged): void {
    this.#queue.push(item);
    this.#bytes += sizeOf(item);
    this.mirror ??= new Mirror();
    this.mirror.apply(item.change, item.mark);
  }

  async #sendBatch(): Promise<void> {
    const batch = this.#queue.slice(0, countWithin(this.#queue, 0, PAGE_BOUNDS, sizeOf));
    const { epoch, position } = await this.follower.append(batch.map((item) => item.record));
    const changes = batch.map((item) => item.change);
    const followed = () => this.follower.place.epoch === epoch && this.follower.place.position >= position;
    if (!this.follower.accept(changes, { epoch, position })) await this.follower.catchUp();

    // A batch that is logged but not yet read back stays in force here, and is logged once more. Dropping it
    // would let: 1. the change resolve; 2. a read find the old entry, which the mirror still calls valid.
    const done = followed();
    if (done) this.#forget(batch);
    for (const [i, item] of batch.entries())
      item.resolve?.({ epoch, position: position - batch.length + i + 1 });
    if (!done) throw new Error('it could not be read back');
  }

  #forget(batch: readonly Unlogged[]): void {
    this.#queue.splice(0, batch.length);
    for (const item of batch) this.#bytes -= sizeOf(item);
    this.#rejected = Math.max(0, this.#rejected - batch.length);
    this.#loggedSinceRebuild += batch.length;
    // Logged changes that linger in the mirror only cost hits, so it is rebuilt when half are such.
    if (this.#loggedSinceRebuild >= this.#queue.length) this.#restart(this.#queue);
  }

  #restart(items: readonly Unlogged[]): void {
    this.mirror = undefined;
    this.#queue = [];
    this.#bytes = this.#loggedSinceRebuild = 0;
    for (const item of items) this.#enqueue(item);
  }

  #fail(cause: unknown): void {
    const message = `The change holds on this instance and is being retried, but has not reached the change log (${this.follower.log.name}): ${messageOf(cause)}`;
    this.#rejectAll(
      cause instanceof ConfigurationError ? cause : new ChangeNotLoggedError(message, { cause }),
    );
    const newest = this.#queue.at(-1);
    if (!newest || this.#closed) return;
    if (this.#queue.length > LOG_BOUNDS.records || this.#bytes > LOG_BOUNDS.bytes) {
      // More than the log could hold would make every instance start afresh anyway.
      const change = unknownChange(newest.change.at);
      const settlesAt = this.#queue.reduce((last, { mark }) => Math.max(last, mark.settlesAt), 0);
      this.#restart([{ change, record: encodeChange(change), mark: { ...newest.mark, settlesAt } }]);
      this.#rejected = 0;
    }
    this.#stopRetry = this.clock.setTimer(this.send, backoff(this.#failures++, 100, 1000), true);
    this.onFailure();
  }

  #rejectAll(error: Error): void {
    for (const item of this.#queue.slice(this.#rejected)) item.reject?.(error);
    this.#rejected = this.#queue.length;
  }
}
