import type { Engine } from '../cache/engine.js';
import { type DocumentId, documentId } from '../cache/entry-options.js';
import type { Change } from '../changes/change.js';
import type { ChangeNotice } from '../changes/changes.js';
import { clearsEverything } from '../changes/subjects.js';
import { fingerprint } from '../entry/fingerprint.js';
import { backoff, pacer, unlessAborted } from '../support/async.js';
import type { Cancel } from '../support/clock.js';
import { ArgumentError, ClosedError, TimeoutError } from '../support/errors.js';
import { refuse } from '../support/options.js';
import { BloomFilter } from './bloom-filter.js';

type IdList = Iterable<DocumentId> | AsyncIterable<DocumentId>;
export type ListIds = () => IdList | PromiseLike<IdList>;

interface FilterSettings {
  /** False if these are not the ids that `documents` calls name, as with the chunks of a document. */
  readonly areDocuments: boolean;
  /** Ids can appear unannounced; like any result, the filter is then wrong for no longer than this. */
  readonly maxAge: number;
  /** Longest that listing the ids may take. */
  readonly timeout: number;
}

const shared = new WeakMap<Engine, Map<string, KnownIds>>();

/** Listing every id is heavy work for the origin, so attempts in the background are this far apart. */
const FIRST_RETRY_MS = 5000;
const SLOWEST_RETRY_MS = 300_000;

const bringsDocuments = ({ kind }: Change) => kind === 'added' || kind === 'updated';

/** Knows which ids certainly do not exist. Whenever it cannot be sure, it lets every id through. */
export class KnownIds {
  #filter: BloomFilter | undefined;
  #builtAt = 0;
  /** Ids announced since the list under way was asked for; unset if that list can no longer be trusted. */
  #arrivals: number[] | undefined;
  #building: Promise<void> | undefined;
  #stopTimer: Cancel | undefined;
  #retryAt = 0;
  /** Listings begun since one last ended in a filter. A slow one is not stopped, so they must not pile up. */
  #attempts = 0;

  /** byIds of one name and version share a filter, so making one for each request lists nothing anew. */
  static of(
    engine: Engine,
    prefix: string,
    listIds: ListIds,
    settings: FilterSettings,
  ): KnownIds | undefined {
    const key = JSON.stringify([prefix, settings]);
    const all = shared.get(engine) ?? new Map<string, KnownIds>();
    const known = all.get(key) ?? new KnownIds(engine, listIds, settings);
    shared.set(engine, all.set(key, known));
    if (known.listIds === listIds) return known;
    // Another function may list other ids, which this filter would hide.
    const advice = 'A byId has no filter: another of its name has a different ids function. Define ids once.';
    engine.events.report('ids', new ArgumentError(advice));
    return undefined;
  }

  private constructor(
    private readonly engine: Engine,
    private readonly listIds: ListIds,
    private readonly settings: FilterSettings,
  ) {
    engine.changes.subscribe((notice) => this.#notice(notice));
  }

  /** As of this instance's place in the change log. */
  lacks(id: string): boolean {
    const now = this.engine.clock.now();
    if (now - this.#builtAt >= this.settings.maxAge || now < this.#builtAt) this.#filter = undefined;
    if (this.#isDue && !this.#building && now >= this.#retryAt && !this.engine.isClosed) {
      this.#build(true).catch((error) => this.engine.isClosed || this.engine.events.report('ids', error));
    }
    return this.#filter?.mayHave(fingerprint(id)) === false;
  }

  /** Resolves once the filter is built; rejects if the ids cannot be listed. */
  async ready(): Promise<void> {
    while (this.#building || this.#isDue) {
      this.engine.checkOpen();
      await (this.#building ?? this.#build(false));
    }
  }

  get #isDue(): boolean {
    return !this.#filter || this.#filter.isOverfull;
  }

  /** Whether the change may bring ids that it does not name. */
  #obscures(change: Change): boolean {
    return bringsDocuments(change)
      ? !this.settings.areDocuments
      : change.kind === 'expireAll' || clearsEverything(change);
  }

  #notice(notice: ChangeNotice): void {
    if (notice.type === 'unlogged') return;
    if (!('change' in notice) || this.#obscures(notice.change)) this.#filter = this.#arrivals = undefined;
    else if (bringsDocuments(notice.change)) {
      for (const id of notice.change.documents ?? []) {
        this.#filter?.add(id);
        this.#arrivals?.push(id);
      }
    }
  }

  #build(inBackground: boolean): Promise<void> {
    const { closers, clock } = this.engine;
    const controller = new AbortController();
    const { signal } = controller;
    const close = () => controller.abort(new ClosedError('The cache is closed.'));
    closers.add(close);
    this.#building = unlessAborted(this.#fill(inBackground, controller), signal).finally(() => {
      closers.delete(close);
      this.#stopTimer?.();
      this.#building = this.#arrivals = undefined;
      if (!this.#isDue) this.#attempts = 0;
      const pause = backoff(Math.max(0, this.#attempts - 1), FIRST_RETRY_MS, SLOWEST_RETRY_MS);
      this.#retryAt = this.#isDue ? clock.now() + pause : 0;
    });
    return this.#building;
  }

  async #fill(inBackground: boolean, controller: AbortController): Promise<void> {
    const { changes, clock, platform } = this.engine;
    const { signal } = controller;
    await changes.follower.confirm();
    signal.throwIfAborted();
    // The origin may not list what was added within `indexLag`. Named ids are put in; unnamed ones, waited for.
    const recent = changes.unsettled();
    const obscuredUntil = recent.findLast(({ change }) => this.#obscures(change))?.settlesAt;
    if (obscuredUntil !== undefined) {
      if (!inBackground)
        await new Promise<void>((resolve) => {
          this.#stopTimer = clock.setTimer(resolve, obscuredUntil - clock.now());
        });
      return;
    }
    const ids = recent.flatMap(({ change }) => (bringsDocuments(change) && change.documents) || []);
    const startedAt = clock.now();
    this.#arrivals = ids;

    const { timeout } = this.settings;
    const late = () =>
      controller.abort(new TimeoutError(`ids() took longer than origin.timeout (${timeout} ms).`));
    this.#stopTimer = clock.setTimer(late, timeout, inBackground);

    const pace = pacer(platform);
    const note = (id: unknown) => {
      signal.throwIfAborted();
      return ids.push(fingerprint(documentId(id, 'Each of ids()'))) % 1024 === 0;
    };
    this.#attempts++;
    const listed = await this.listIds();
    if (typeof listed !== 'object' || listed === null)
      refuse('What ids() gives', 'a list or an iterable', listed);
    if (Symbol.asyncIterator in listed) {
      for await (const id of listed) if (note(id)) await pace();
    } else for (const id of listed) if (note(id)) await pace();

    const filter = new BloomFilter(Math.max(1024, ids.length * 1.5));
    // `ids` may still grow during a pause, and the loop takes those in too.
    for (const [i, id] of ids.entries()) {
      filter.add(id);
      if (i % 4096 === 4095) await pace();
    }
    if (this.#arrivals !== ids) return;
    this.#filter = filter;
    this.#builtAt = startedAt;
  }
}
