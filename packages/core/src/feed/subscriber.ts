import type { Audience } from './audience.js';
import type { Hub, Listener } from './hub.js';
import type { FeedChange, FeedMessage } from './protocol.js';

export interface Terms {
  readonly audience: Audience;
  readonly cursor: string;
  readonly arrivedAt: number;
  readonly endsAt: number;
  /** The time between heartbeats. Without it, the stream ends once it has caught up. */
  readonly beat: number | undefined;
}

/** With one more message, the most that is held for a subscriber. */
const QUEUE_BYTES = 256 * 1024;

/**
 * One response. While it keeps up, the hub pushes changes to it. Once its queue is full it is only a position,
 * and reads on from the log as fast as its reader takes: the log is the buffer.
 */
export class Subscriber implements Listener {
  readonly audience: Audience;
  readonly body: ReadableStream<Uint8Array>;
  dueAt = 0;
  #queue!: ReadableStreamDefaultController<Uint8Array>;
  #state: 'behind' | 'live' | 'ended' = 'behind';
  /** How far it has been sent, while it is behind. */
  #position = 0;

  constructor(
    private readonly hub: Hub,
    private readonly terms: Terms,
  ) {
    this.audience = terms.audience;
    this.body = new ReadableStream<Uint8Array>(
      {
        start: (queue) => {
          this.#queue = queue;
        },
        // The log's guard has reported the failure, and the subscriber will come back with its cursor.
        pull: () => this.#catchUp().catch(() => this.end()),
        cancel: () => this.#leave(),
      },
      { highWaterMark: QUEUE_BYTES, size: (bytes) => bytes.length },
    );
    this.#planBeat();
    hub.add(this);

    const resumed = this.audience.positionOf(terms.cursor);
    // A position ahead of a log that has just been read means that the log was rolled back.
    if (resumed !== undefined && resumed <= hub.position) this.#position = resumed;
    else this.#startAfresh(hub.recent.start(hub.position, hub.engine.clock.now()));
  }

  push(bytes: Uint8Array): void {
    if (this.#state === 'live') this.#sendLive(bytes);
  }

  beat(message: FeedMessage): void {
    if (this.#state === 'live') this.#vouch(message);
    if (this.hub.engine.clock.now() >= this.terms.endsAt) this.end();
    this.#planBeat();
  }

  end(): void {
    if (this.#state === 'ended') return;
    this.#leave();
    // Closing would wait for the queue to be read, which a dead peer never does.
    if (this.#hasRoom()) this.#queue.close();
    else this.#queue.error(new Error('The subscriber of the change feed has stopped reading.'));
  }

  async #catchUp(): Promise<void> {
    const { hub, audience } = this;
    while (this.#state === 'behind' && this.#hasRoom()) {
      if (this.#position === hub.position) return this.#goLive();
      const stretch = await hub.readAfter(this.#position);
      if (this.#state !== 'behind') return;
      if (stretch) {
        this.#position = stretch.through;
        const visible = audience.visible(stretch.changes);
        if (visible.length > 0) this.#queue.enqueue(hub.encode(audience.message(this.#position, visible)));
      } else this.#startAfresh(undefined);
    }
  }

  #goLive(): void {
    // What is waiting in the hub has been read from the log already.
    this.hub.flush();
    this.#state = 'live';
    this.#vouch(this.audience.message(this.#position, []));
    if (this.terms.beat !== undefined) return;
    this.#leave();
    this.#queue.close();
  }

  /** `settled` is a position whose changes every server reflects by now, if one is known. */
  #startAfresh(settled: number | undefined): void {
    this.#position = settled ?? this.hub.position;
    const changes: readonly FeedChange[] = [[settled === undefined ? 'clear' : 'wipe']];
    this.#queue.enqueue(this.hub.encode({ ...this.audience.message(this.#position, changes), afresh: true }));
  }

  /** Only for what this instance has confirmed: cut off from its log, it keeps repeating the same time. */
  #vouch(message: FeedMessage): void {
    const elapsed = this.hub.engine.changes.follower.confirmedAt - this.terms.arrivedAt;
    this.#sendLive(
      this.hub.encode(Number.isFinite(elapsed) ? { ...message, completeFor: elapsed } : message),
    );
  }

  #sendLive(bytes: Uint8Array): void {
    // Decided first, since `enqueue` may call `pull` at once.
    if (bytes.length >= (this.#queue.desiredSize ?? 0)) {
      this.#state = 'behind';
      this.#position = this.hub.position;
    }
    this.#queue.enqueue(bytes);
  }

  #planBeat(): void {
    const { beat = Number.POSITIVE_INFINITY, endsAt } = this.terms;
    this.dueAt = Math.min(this.hub.engine.clock.now() + beat, endsAt);
  }

  #hasRoom(): boolean {
    return (this.#queue.desiredSize ?? 0) > 0;
  }

  #leave(): void {
    this.#state = 'ended';
    this.hub.remove(this);
  }
}
