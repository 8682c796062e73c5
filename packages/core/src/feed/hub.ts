import type { Engine } from '../cache/engine.js';
import { type Change, decodeChange } from '../changes/change.js';
import type { ChangeNotice } from '../changes/changes.js';
import { countWithin } from '../changes/memory-log.js';
import type { Cancel } from '../support/clock.js';
import { Audience } from './audience.js';
import { type FeedMessage, SHORTEST_BEAT } from './protocol.js';
import { RecentPast } from './recent-past.js';

/** What the hub needs of a subscriber. */
export interface Listener {
  readonly audience: Audience;
  /** When it next wants a heartbeat. */
  readonly dueAt: number;
  /** Changes as they come, encoded once for the whole audience. */
  push(bytes: Uint8Array): void;
  /** `message` is at the hub's position, and holds no change. */
  beat(message: FeedMessage): void;
  end(): void;
}

/** The changes between two positions. */
export interface Stretch {
  readonly changes: readonly Change[];
  readonly through: number;
}

/** Stands in for a lag of `Infinity`: a window that never ends would never outdate anything. */
const UNBOUNDED_LAG = 30_000;
/** One message takes changes until it has this many records or fingerprints, about 170 kB. */
const MESSAGE_BOUNDS = { records: 2000, bytes: 10_000 };

const weightOf = (change: Change) => change.documents?.length ?? 1;
const bounded = (lag: number) => (Number.isFinite(lag) ? lag : UNBOUNDED_LAG);

/** Hands the changes that a cache follows anyway to all its subscribers, and keeps one timer for them all. */
export class Hub {
  readonly recent: RecentPast;
  isClosed = false;
  readonly #lag: number;
  readonly #utf8 = new TextEncoder();
  /** By series. */
  readonly #groups = new Map<string, Set<Listener>>();
  readonly #reads = new Map<number, Promise<Stretch | undefined>>();
  #pending: Change[] = [];
  #pendingWeight = 0;
  #timer: { readonly at: number; readonly cancel: Cancel } | undefined;

  constructor(readonly engine: Engine) {
    this.#lag = bounded(engine.maxChangeLag) + bounded(engine.indexLag);
    this.recent = new RecentPast(this.#lag);
    if (this.position > 0) this.recent.forget(engine.clock.now());
    engine.changes.subscribe((notice) => this.#notice(notice));
    engine.closers.add(() => {
      this.isClosed = true;
      this.#timer?.cancel();
      this.#endAll();
    });
  }

  get position(): number {
    return this.engine.changes.follower.place.position;
  }

  audience(path: readonly number[]): Audience {
    return new Audience(path, this.engine.changes.follower.place.epoch, this.#lag, this.engine.platform);
  }

  encode(message: FeedMessage): Uint8Array {
    return this.#utf8.encode(`data: ${JSON.stringify(message)}\n\n`);
  }

  add(listener: Listener): void {
    const { series } = listener.audience;
    this.#groups.set(series, (this.#groups.get(series) ?? new Set()).add(listener));
    this.#wakeBy(listener.dueAt);
  }

  remove(listener: Listener): void {
    const group = this.#groups.get(listener.audience.series);
    if (group?.delete(listener) && group.size === 0) this.#groups.delete(listener.audience.series);
  }

  /** Sends what is waiting, so that every listener that keeps up is at `position`. */
  readonly flush = (): void => {
    const changes = this.#pending;
    if (changes.length === 0) return;
    this.#pending = [];
    this.#pendingWeight = 0;
    for (const group of this.#groups.values()) {
      const { audience } = group.values().next().value as Listener;
      const visible = audience.visible(changes);
      if (visible.length === 0) continue;
      const bytes = this.encode(audience.message(this.position, visible));
      for (const listener of group) listener.push(bytes);
    }
  };

  /** For those who are behind; any at one position share a reading. `undefined` if the log has lost that place. */
  readAfter(position: number): Promise<Stretch | undefined> {
    let reading = this.#reads.get(position);
    if (!reading) {
      reading = this.#read(position).finally(() => this.#reads.delete(position));
      this.#reads.set(position, reading);
    }
    return reading;
  }

  async #read(position: number): Promise<Stretch | undefined> {
    const { follower } = this.engine.changes;
    const { epoch } = follower.place;
    const { head, after, records } = await follower.read({ epoch, position });
    if (head.epoch !== epoch || epoch !== follower.place.epoch)
      throw new Error('The log has started afresh.');
    if (after !== position || records.length === 0) return undefined;
    // The log may be ahead of this instance, whose subscribers will get the rest as it arrives.
    const changes = records.slice(0, this.position - position).map(decodeChange);
    changes.length = countWithin(changes, 0, MESSAGE_BOUNDS, weightOf);
    return { changes, through: position + changes.length };
  }

  #notice(notice: ChangeNotice): void {
    const { clock, platform } = this.engine;
    if (
      notice.type === 'lost' ||
      notice.type === 'history' ||
      (notice.type === 'joined' && this.position > 0)
    ) {
      this.recent.forget(clock.now());
      this.#endAll();
    }
    if (notice.type !== 'logged' || notice.change.key) return;
    this.recent.note(this.position - 1, clock.now());
    if (this.#groups.size === 0) return;
    if (this.#pending.push(notice.change) === 1) platform.nextTurn(this.flush);
    this.#pendingWeight += weightOf(notice.change);
    if (this.#pendingWeight >= MESSAGE_BOUNDS.bytes) this.flush();
  }

  #endAll(): void {
    this.#pending = [];
    for (const group of this.#groups.values()) for (const listener of group) listener.end();
  }

  #wakeBy(time: number): void {
    if (this.isClosed || time >= (this.#timer?.at ?? Number.POSITIVE_INFINITY)) return;
    const { clock } = this.engine;
    this.#timer?.cancel();
    const delay = Math.max(time - clock.now(), SHORTEST_BEAT);
    this.#timer = { at: time, cancel: clock.setTimer(() => void this.#beat(), delay, true) };
  }

  async #beat(): Promise<void> {
    await this.engine.changes.follower.catchUp();
    this.#timer = undefined;
    this.flush();
    // Those who are nearly due go along, which bounds how often the log is asked.
    const soon = this.engine.clock.now() + SHORTEST_BEAT;
    let next = Number.POSITIVE_INFINITY;
    for (const group of this.#groups.values()) {
      let message: FeedMessage | undefined;
      for (const listener of group) {
        if (listener.dueAt <= soon) {
          message ??= listener.audience.message(this.position, []);
          listener.beat(message);
        }
        if (group.has(listener)) next = Math.min(next, listener.dueAt);
      }
    }
    this.#wakeBy(next);
  }
}
