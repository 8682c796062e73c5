import { DROPPED, type Entry, UNTOUCHED } from '../entry/entry.js';
import type { Stamp } from '../entry/stamp.js';
import type { Guard } from '../support/guard.js';
import { type Change, unknownChange } from './change.js';
import { Follower, type FollowerSettings } from './follower.js';
import type { ChangeLog } from './log.js';
import { type Dependent, Mirror, type Settling } from './mirror.js';
import { Publisher } from './publisher.js';
import { indexAfter, type Mark } from './tables.js';

/** What an instance knew when a load began. */
export interface Moment extends Stamp {
  readonly version: number;
  readonly startedAt: number;
}

export interface ChangeSettings extends FollowerSettings {
  readonly indexLag: number;
  readonly modelMark: string;
}

/**
 * - `made`: this instance made the change, which has not reached the log yet.
 * - `unlogged`: sending such changes has just failed.
 * - `logged`: a change was read from the log; `history` if it was there before this instance first read it.
 * - `joined`: this instance has begun to read the log.
 * - `lost`: there may have been changes that cannot be read.
 */
export type ChangeNotice =
  | { readonly type: 'made' | 'logged' | 'history'; readonly change: Change }
  | { readonly type: 'joined' | 'lost' | 'unlogged' };

export interface Unsettled {
  readonly change: Change;
  readonly settlesAt: number;
}

/** All that this instance knows of changes, and the verdict that follows for each entry. */
export class Changes {
  /** Rises with every change and every loss of trust. While it stands still, so does each verdict. */
  version = 1;
  readonly follower: Follower;
  readonly publisher: Publisher;
  #mirror = new Mirror();
  #trustOwnLoadsFrom = 0;
  #recent: Unsettled[] = [];
  #longestLag: number;
  readonly #deadEpochs = new Set([0]);
  readonly #listeners = new Set<(notice: ChangeNotice) => void>();

  constructor(
    log: ChangeLog,
    guard: Guard | undefined,
    private readonly settings: ChangeSettings,
  ) {
    this.#longestLag = settings.indexLag;
    this.follower = new Follower(log, guard, settings, {
      changed: (change, position, isNews) => this.#follow(change, position, isNews),
      lost: (place, isNews) => this.#startAfresh(place, isNews),
      distrusted: () => {
        this.#trustOwnLoadsFrom = ++this.version;
      },
    });
    this.publisher = new Publisher(this.follower, settings.clock, () => this.#notify({ type: 'unlogged' }));
  }

  /** The listener must not throw. */
  subscribe(listener: (notice: ChangeNotice) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Applies the change here at once. Resolves, with the moment just after it, once it is in the log. */
  async make(change: Change): Promise<Moment> {
    const version = ++this.version;
    const mark = this.#mark(change, version, true);
    const logged = this.publisher.publish(change, mark);
    this.#notify({ type: 'made', change });
    const { epoch, position } = await logged;
    return { epoch, position, version, startedAt: change.at };
  }

  moment(): Moment {
    const { epoch, position } = this.follower.place;
    return { epoch, position, version: this.version, startedAt: this.settings.clock.now() };
  }

  /** Whether any change has been made, or has settled, since then. */
  hasMovedOn({ version, startedAt }: Moment, now: number): boolean {
    const next = this.#recent[indexAfter(this.#recent, 'settlesAt', startedAt)];
    return version !== this.version || (next !== undefined && next.settlesAt <= now);
  }

  /** While the log cannot be reached, an instance still trusts what it has just loaded itself. */
  trustsOwn(load: Pick<Moment, 'version' | 'startedAt'>, now: number): boolean {
    const age = now - load.startedAt;
    return age >= 0 && age < this.follower.trustFor && load.version >= this.#trustOwnLoadsFrom;
  }

  /** The time from which changes have made the entry stale: `UNTOUCHED`, `DROPPED`, or one between. */
  judge(entry: Entry): number {
    if (entry.judgedAtVersion !== this.version) {
      entry.judgedAtVersion = this.version;
      const verdict = this.#judge(entry, entry.epoch, entry.clearThrough, entry.version);
      // It cannot have been stale before it was loaded, whatever another host's clock says.
      entry.verdict = verdict === DROPPED ? DROPPED : Math.max(verdict, entry.loadedAt);
      if (verdict === UNTOUCHED)
        entry.clearThrough = Math.max(entry.clearThrough, this.follower.place.position);
    }
    return entry.verdict;
  }

  /** Like `judge(entry) === DROPPED`, with no work on vectors. */
  drops(entry: Entry): boolean {
    return (
      entry.epoch !== this.follower.place.epoch ||
      this.#mirror.drops(entry, entry.clearThrough) ||
      this.publisher.mirror?.drops(entry, entry.version) === true
    );
  }

  hasChanged(result: Dependent, since: Moment): boolean {
    return this.#judge(result, since.epoch, since.position, since.version) !== UNTOUCHED;
  }

  settling(result: Omit<Dependent, 'keySubject'>, startedAt: number): Settling {
    const logged = this.#mirror.settling(result, startedAt);
    const unlogged = this.publisher.mirror?.settling(result, startedAt) ?? logged;
    return {
      dropsAt: Math.min(logged.dropsAt, unlogged.dropsAt),
      outdatesAt: Math.min(logged.outdatesAt, unlogged.outdatesAt),
    };
  }

  /** The changes that the origin may not reflect yet, oldest first. */
  unsettled(): Unsettled[] {
    const now = this.settings.clock.now();
    return this.#recent.filter(({ settlesAt }) => settlesAt > now);
  }

  /** The position of a recent change to the result, or 0. Instances of all ages agree on recent ones. */
  recentChange(result: Dependent): number {
    const last = this.#mirror.lastChange(result);
    return last > this.follower.place.position - 100 ? last : 0;
  }

  /** An entry from an epoch not seen before means that this instance, or the entry, is behind. */
  isNewEpoch(epoch: number): boolean {
    return epoch !== this.follower.place.epoch && !this.#deadEpochs.has(epoch);
  }

  /** Catches up, and tells whether the log is now in that epoch. */
  async learnEpoch(epoch: number): Promise<boolean> {
    if (await this.follower.catchUp()) {
      if (this.#deadEpochs.size > 1000) this.#deadEpochs.clear();
      if (epoch !== this.follower.place.epoch) this.#deadEpochs.add(epoch);
    }
    return epoch === this.follower.place.epoch;
  }

  close(): void {
    this.follower.close();
    this.publisher.close();
    this.#listeners.clear();
    this.#mirror = new Mirror();
    this.#mirror.floor = Number.POSITIVE_INFINITY;
    this.version++;
  }

  #judge(result: Dependent, epoch: number, position: number, version: number): number {
    if (epoch !== this.follower.place.epoch) return DROPPED;
    return Math.min(
      this.#mirror.judge(result, position),
      this.publisher.mirror?.judge(result, version) ?? UNTOUCHED,
    );
  }

  #mark(change: Change, position: number, isNews: boolean): Mark {
    const { clock, modelMark } = this.settings;
    const now = clock.now();
    const at = Math.min(change.at, now);
    const lags = !change.key && (change.kind !== 'clear' || change.lag !== undefined);
    // News is timed by this instance's clock: the writer's may be behind, which would cut the window short.
    const settlesAt = lags ? this.#openWindow(change, isNews ? now : at, now) : 0;
    const vectors = change.model === modelMark ? change.vectors : undefined;
    return { position, at, settlesAt, vectors };
  }

  /** Gives the time at which the change settles. Windows end in log order, since they are searched by halving. */
  #openWindow(change: Change, from: number, now: number): number {
    this.#longestLag = Math.max(this.#longestLag, change.lag ?? 0);
    // 1. a change fails to reach the log; 2. a later one is logged; 3. the first is retried, and is older.
    const previous = Math.min(this.#recent.at(-1)?.settlesAt ?? 0, now + this.#longestLag);
    const settlesAt = Math.max(from + this.#longestLag, previous);
    if (settlesAt > now) {
      if ((this.#recent[this.#recent.length >>> 1]?.settlesAt ?? now) <= now) this.#recent = this.unsettled();
      this.#recent.push({ change, settlesAt });
    }
    return settlesAt;
  }

  #follow(change: Change, position: number, isNews: boolean): void {
    const mark = this.#mark(change, position, isNews);
    this.version++;
    this.#mirror.apply(change, mark);
    this.#notify({ type: isNews ? 'logged' : 'history', change });
  }

  #startAfresh({ position }: Stamp, isNews: boolean): void {
    this.version++;
    this.#mirror = new Mirror();
    this.#mirror.floor = position;
    if (isNews) {
      // A lost change may have been made a moment ago, so the origin may still lag behind it.
      const unknown = unknownChange(this.settings.clock.now());
      this.#mirror.apply(unknown, this.#mark(unknown, position, true));
    }
    this.#notify({ type: isNews ? 'lost' : 'joined' });
  }

  #notify(notice: ChangeNotice): void {
    for (const listener of this.#listeners) listener(notice);
  }
}
