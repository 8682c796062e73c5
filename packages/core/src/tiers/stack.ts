import { Entry } from '../entry/entry.js';
import { Level } from './level.js';
import { decodeForCaller, Memory, type MemorySettings } from './memory.js';
import { Mover, type MoverSettings } from './mover.js';
import type { Search } from './search.js';
import type { Tier } from './tier.js';

export interface StackSettings extends MoverSettings {
  readonly memory: MemorySettings | false;
  readonly frozen: boolean;
  readonly tiers: readonly Tier[];
}

const READ_BATCH = 256;

/** The tiers of one cache, and the walk down them that a read makes. */
export class Stack {
  readonly memory: Memory | undefined;
  readonly levels: readonly Level[];
  readonly mover: Mover;
  readonly #searches: Search[] = [];

  constructor(private readonly settings: StackSettings) {
    const { memory, frozen, tiers, guardOf } = settings;
    this.memory = memory ? new Memory(memory, frozen, (entry) => this.mover.demote(entry)) : undefined;
    this.levels = tiers.map(
      (tier, i) => new Level(tier, guardOf(tier.name), memory ? i + 1 : i, i === tiers.length - 1, settings),
    );
    this.mover = new Mover(this.memory, this.levels, settings);
  }

  /** The entry in memory, whatever its state. */
  inMemory(key: string, now: number, heats: boolean): Entry | undefined {
    const entries = this.memory?.entries;
    const entry = heats ? entries?.get(key) : entries?.peek(key);
    if (entry === undefined || now < entry.inMemoryUntil) return entry;
    entries?.delete(key);
    return undefined;
  }

  valueOf(entry: Entry): unknown {
    return this.memory ? this.memory.valueOf(entry) : decodeForCaller(entry, this.settings.frozen);
  }

  /** Looks where no I/O is needed: in memory, and among the writes still on their way down. */
  searchHere(search: Search, trusts: (entry: Entry) => boolean): boolean {
    const now = this.settings.clock.now();
    const consider = (entry: Entry | undefined, source: string) =>
      entry !== undefined &&
      (trusts(entry)
        ? search.consider(entry, this.settings.judge(entry), source, now)
        : search.miss('unconfirmed'));
    if (consider(this.inMemory(search.key, now, false), 'memory')) return true;
    for (const level of this.levels) {
      if (!consider(level.writes.find(search.id), level.name)) continue;
      if (search.heats) this.mover.hitBelow(search.key, search.entry as Entry, level, now);
      return true;
    }
    return false;
  }

  /** Looks in each lower tier in turn, together with the other searches of this tick. Never rejects. */
  searchBelow(search: Search): Promise<Search> {
    return new Promise((resolve) => {
      search.finish = resolve;
      if (this.#searches.push(search) === 1) this.settings.platform.endOfTick(this.#startWalks);
    });
  }

  /** Resolves when the writes queued so far have landed or failed. */
  written(): Promise<unknown> {
    return Promise.all(this.levels.map((level) => level.writes.drained()));
  }

  readonly #startWalks = () => {
    const batch = this.#searches.splice(0, READ_BATCH);
    // A synchronous tier would otherwise hold the event loop for the whole of a huge batch.
    if (this.#searches.length > 0) this.settings.platform.nextTurn(this.#startWalks);
    void this.#walk(batch);
  };

  async #walk(batch: Search[]): Promise<void> {
    let searches = batch;
    for (const level of this.levels) {
      if (!level.isUsable) continue;
      // Many callers of one key fetch it once.
      const found = new Map<string, Entry | 'damaged' | undefined>();
      for (const { id } of searches) found.set(id, undefined);
      const ids = [...found.keys()];
      try {
        const answers = await level.guard.read(() => level.tier.get(ids));
        for (let i = 0; i < ids.length; i++) {
          const bytes = answers[i];
          if (bytes) found.set(ids[i] as string, this.#parse(ids[i] as string, bytes, level));
        }
        const now = this.settings.clock.now();
        searches = searches.filter((search) => !this.#offer(search, found.get(search.id), level, now));
      } catch {
        // The guard has reported it, and the next tier may have the entry.
      }
      if (searches.length === 0) return;
    }
    for (const search of searches) search.finish?.(search);
  }

  #parse(id: string, bytes: Uint8Array, { name }: Level): Entry | 'damaged' {
    const entry = Entry.parse(id, bytes, this.settings.platform);
    if (!entry) this.settings.report(name, new Error('An entry was damaged, or in an unknown format.'));
    return entry ?? 'damaged';
  }

  #offer(search: Search, entry: Entry | 'damaged' | undefined, level: Level, now: number): boolean {
    if (entry === undefined) return false;
    if (entry === 'damaged') return search.miss(entry);
    if (!search.consider(entry, this.settings.judge(entry), level.name, now)) return false;
    if (search.heats) this.mover.hitBelow(search.key, entry, level, now);
    search.finish?.(search);
    return true;
  }
}
