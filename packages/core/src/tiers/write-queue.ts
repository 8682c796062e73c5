import type { Entry } from '../entry/entry.js';
import type { Platform } from '../support/platform.js';

export interface Write {
  readonly entry: Entry;
  readonly keepUntil: number;
  /** Whether to mark the copy as past probation, in a tier that has it. */
  readonly promoted: boolean | undefined;
}

// A batch is small enough for a synchronous store to take in a few milliseconds.
const BATCH_WRITES = 64;
const BATCH_BYTES = 512 * 2 ** 10;
const MAX_WRITES = 100_000;
const MAX_BYTES = 128 * 2 ** 20;

class Batch {
  readonly writes = new Map<string, Write>();
  bytes = 0;
  finish!: () => void;
  readonly finished = new Promise<void>((resolve) => {
    this.finish = resolve;
  });

  get isFull(): boolean {
    return this.writes.size >= BATCH_WRITES || this.bytes >= BATCH_BYTES;
  }
}

/** Takes writes for one tier behind the caller, and sends them in order, a batch at a time. */
export class WriteQueue {
  readonly #batches: Batch[] = [];
  /** The newest unfinished write of each id. */
  readonly #latest = new Map<string, Write>();
  #sending: Batch | undefined;
  #bytes = 0;
  #scheduled = false;

  constructor(
    /** Must not reject. */
    private readonly send: (writes: Write[]) => Promise<void>,
    private readonly platform: Platform,
  ) {}

  /** So that an instance reads its own writes. */
  find(id: string): Entry | undefined {
    return this.#latest.size > 0 ? this.#latest.get(id)?.entry : undefined;
  }

  /** False if the queue is full. */
  add(write: Write): boolean {
    if (this.#latest.size >= MAX_WRITES || this.#bytes >= MAX_BYTES) return false;
    const { id, bytes } = write.entry;
    let batch = this.#batches.at(-1);
    if (!batch || batch.isFull) {
      batch = new Batch();
      this.#batches.push(batch);
    }
    batch.writes.set(id, write);
    batch.bytes += bytes.length;
    this.#bytes += bytes.length;
    this.#latest.set(id, write);
    // A loop of awaited loads may never let the next turn come, so a full batch does not wait for it.
    if (batch.isFull && this.#batches.length === 1) this.platform.endOfTick(this.#sendNext);
    else this.#sendLater();
    return true;
  }

  /** Resolves when every write added so far has landed or failed. */
  drained(): Promise<void> | undefined {
    return (this.#batches.at(-1) ?? this.#sending)?.finished;
  }

  #sendLater(): void {
    if (this.#scheduled || this.#sending) return;
    this.#scheduled = true;
    this.platform.nextTurn(() => {
      this.#scheduled = false;
      void this.#sendNext();
    });
  }

  readonly #sendNext = async (): Promise<void> => {
    const batch = this.#sending ? undefined : this.#batches.shift();
    if (!batch) return;
    this.#sending = batch;
    await this.send([...batch.writes.values()]);
    for (const [id, write] of batch.writes) if (this.#latest.get(id) === write) this.#latest.delete(id);
    this.#bytes -= batch.bytes;
    this.#sending = undefined;
    batch.finish();
    if (this.#batches.length > 0) this.#sendLater();
  };
}
