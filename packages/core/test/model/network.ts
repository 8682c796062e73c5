import {
  type ChangeLog,
  type Clock,
  type Lock,
  memoryChangeLog,
  type Tier,
  type TierRecord,
} from '@ragtier/core';

export type Fault = 'down' | 'deaf' | 'slowRequest' | 'slowReply' | 'lostReply' | 'garbled';
export type Store = 'log' | 'shared' | 'disk';

const NOWHERE = { epoch: 0, position: 0 };

/** The one log that all instances share, and the ways in which its server can lose it. */
export class LogServer {
  readonly watchers = new Set<() => void>();
  #log: ChangeLog;

  constructor(private readonly records: number) {
    this.#log = this.#open();
  }

  read: ChangeLog['read'] = (known) => this.#log.read(known);
  append: ChangeLog['append'] = (records, known) => this.#log.append(records, known);

  /** A flush keeps nothing. A failover keeps the older records, under a new epoch. */
  async lose(keptShare: number): Promise<void> {
    const { records } = await this.#log.read(NOWHERE);
    this.#log = this.#open(records.slice(0, Math.floor(records.length * keptShare)));
  }

  #open(kept: readonly string[] = []): ChangeLog {
    const log = memoryChangeLog({ records: this.records, bytes: 2 ** 20 });
    void log.append(kept, NOWHERE);
    log.watch(() => {
      for (const wake of this.watchers) wake();
    });
    return log;
  }
}

export type Leases = Map<string, { owner: Link; until: number }>;

/** One instance's connections to the stores, each of which can be given a fault. */
export class Link {
  faults: Partial<Record<Store, Fault>> = {};
  /** When a fault last held up, or failed, a call or a wake-up. */
  troubledAt = Number.NEGATIVE_INFINITY;
  /** How many of its messages are being held. */
  delayed = 0;

  constructor(
    private readonly clock: Clock,
    /** Messages under way, which arrive in any order. */
    private readonly held: (() => void)[],
  ) {}

  log(server: LogServer, name: string): ChangeLog {
    let hear = () => {};
    return {
      name,
      read: (known) => this.#call('log', () => server.read(known)),
      append: (records, known) => this.#call('log', () => server.append(records, known)),
      watch: (wake) => {
        hear = () => {
          if (this.faults.log === 'deaf' || this.faults.log === 'down') this.troubledAt = this.clock.now();
          else wake();
        };
        server.watchers.add(hear);
      },
      close: async () => void server.watchers.delete(hear),
    };
  }

  tier(store: Store, tier: Tier, landed: (records: readonly TierRecord[], wasHeld: boolean) => void): Tier {
    const garble = (bytes?: Uint8Array) => bytes?.map((byte, i) => (i === bytes.length - 3 ? ~byte : byte));
    return {
      ...tier,
      get: (keys) =>
        this.#call(store, async () => {
          const found = await tier.get(keys);
          return this.faults[store] === 'garbled' ? found.map(garble) : found;
        }),
      set: (records) => {
        const sentAt = this.clock.now();
        return this.#call(store, () => {
          landed(records, this.clock.now() > sentAt);
          return tier.set(records);
        });
      },
      erase: (erasure, cursor) => this.#call(store, () => tier.erase(erasure, cursor)),
      finishErasure: (through) => this.#call(store, () => tier.finishErasure(through)),
      erasedThrough: () => this.#call(store, () => tier.erasedThrough()),
    };
  }

  lock(leases: Leases): Lock {
    const take = (key: string, life: number) => {
      const lease = leases.get(key);
      if (lease && lease.owner !== this && lease.until > this.clock.now()) return false;
      leases.set(key, { owner: this, until: this.clock.now() + life });
      return true;
    };
    return {
      name: 'shared',
      acquire: (keys, life) => this.#call('shared', async () => keys.map((key) => take(key, life))),
      release: (keys) =>
        this.#call('shared', async () => {
          for (const key of keys) if (leases.get(key)?.owner === this) leases.delete(key);
        }),
      watch() {},
      async close() {},
    };
  }

  async #call<T>(store: Store, work: () => Promise<T>): Promise<T> {
    const fault = this.faults[store];
    if (!fault || fault === 'deaf' || fault === 'garbled') return work();
    this.troubledAt = this.clock.now();
    if (fault === 'down') throw new Error(`${store} is down`);
    if (fault === 'slowRequest') await this.#hold();
    const answer = await work();
    if (fault === 'slowReply') await this.#hold();
    if (fault === 'lostReply') throw new Error(`${store} hung up`);
    return answer;
  }

  async #hold(): Promise<void> {
    this.delayed++;
    await new Promise<void>((resolve) => this.held.push(resolve));
    this.delayed--;
    this.troubledAt = this.clock.now();
  }
}
