import { memoryTier, type Tier, type TierRecord } from '@ragtier/core';
import { systemClock } from '@ragtier/core/backend';
import { type ManualClock, manualClock } from '@ragtier/core/testing';
import { Instance } from './instance.ts';
import { type Leases, Link, LogServer, type Store } from './network.ts';
import type { Instant } from './oracle.ts';
import type { Scenario, Settings } from './scenario.ts';

export interface Landed {
  readonly tier: Tier;
  readonly record: TierRecord;
  readonly at: Instant;
  /** Left out for a write that came late or twice, which its writer cannot know of. */
  readonly writer?: Instance;
}

/** Three instances on two hosts, the stores that they share, and time. */
export class World {
  readonly clock: ManualClock;
  readonly log: LogServer;
  readonly instances: Instance[];
  readonly held: (() => void)[] = [];
  readonly writes: Landed[] = [];
  readonly #shared: Tier;
  readonly #disks: Tier[];
  readonly #leases: Leases = new Map();
  readonly #turns: (() => void)[] = [];
  #order = 0;

  constructor(private readonly scenario: Scenario) {
    const clock = manualClock({ start: 1_000_000, seed: scenario.seed });
    this.clock = clock;
    this.log = new LogServer(scenario.logRecords);
    this.#shared = memoryTier({ name: 'shared', maxBytes: 1500, traits: { probation: 0.1 }, clock });
    this.#disks = [0, 1].map(() => memoryTier({ name: 'disk', clock }));
    this.instances = scenario.instances.map((settings, slot) => this.open(slot, settings));
  }

  /** Store deadlines and leases run on real time. This puts them on the world's, until the result is called. */
  takeOverTime(): () => void {
    const { setTimer } = systemClock;
    systemClock.setTimer = this.clock.setTimer;
    performance.now = this.clock.now;
    return () => {
      systemClock.setTimer = setTimer;
      Reflect.deleteProperty(performance, 'now');
    };
  }

  instant(): Instant {
    return { order: this.#order++, time: this.clock.now() };
  }

  open(slot: number, settings: Settings): Instance {
    const { clock, scenario } = this;
    const link = new Link(clock, this.held);
    const connect = (store: Store, tier: Tier) =>
      link.tier(store, tier, (records, wasHeld) => {
        const writer = wasHeld ? undefined : instance;
        for (const record of records) this.writes.push({ tier, record, at: this.instant(), writer });
      });
    const stores = {
      clock,
      indexLag: scenario.indexLag,
      tiers: [connect('shared', this.#shared), connect('disk', this.#disks[slot % 2])],
      changeLog: link.log(this.log, scenario.logSharesBreaker ? 'shared' : 'log'),
      ...(settings.locks && { lock: link.lock(this.#leases) }),
    };
    const instance: Instance = new Instance(settings, this.instant(), link, stores, (run) => {
      this.#turns.push(run);
    });
    return instance;
  }

  /** Runs everything that does not wait for time, a loader or a held message. */
  async settle(): Promise<void> {
    do {
      for (const run of this.#turns.splice(0)) run();
      await new Promise(setImmediate);
    } while (this.#turns.length > 0);
  }

  /** In one slice, every process is frozen meanwhile: timers fire, but what they start has to wait. */
  async wait(ms: number, slices: number): Promise<void> {
    for (let slice = 0; slice < slices; slice++) {
      await this.settle();
      this.clock.advance(ms / slices);
    }
  }

  /** Ends every fault, and gives the breakers time to close. */
  async mend(): Promise<void> {
    for (const { link } of this.instances) link.faults = {};
    await this.settle();
    for (const deliver of this.held.splice(0)) deliver();
    await this.wait(2500, 2);
    await this.settle();
  }
}
