import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Checker, type Receipt } from './checker.ts';
import { pick, pickChange, type Random, seeded } from './corpus.ts';
import { DEPLOYMENTS, type Fault, type Phase } from './deployments.ts';
import { fleetFaults } from './faults.ts';
import { Fleet, type Member, PROCESSES } from './fleet.ts';
import { blankReport, type MemorySample, type Report } from './report.ts';
import type { Diary } from './workload.ts';

/** Ways to make a run fail: caches that never hear of changes, or that trust an unreachable log for ever. */
export const SABOTAGES = ['lose-changes', 'trust-forever'] as const;

export interface SoakOptions {
  /** Of reads and faults, shared evenly among the phases. */
  readonly seconds: number;
  readonly seed: number;
  readonly phases: readonly Phase[];
  /** Over all processes and tabs. */
  readonly readsPerSecond: number;
  readonly sabotage?: (typeof SABOTAGES)[number];
  log?(line: string): void;
}

const MAX_CHANGE_LAG = 1500;
const READS_PER_CHANGE = 200;
const SHARE_OF_EACH_TAB = 0.04;

/** Every item once, in a seeded order, and then again. */
function* shuffled<T>(items: readonly T[], random: Random): Generator<T> {
  while (items.length > 0) {
    const left = [...items];
    while (left.length > 0) yield* left.splice(Math.floor(random() * left.length), 1);
  }
}

class Soak {
  readonly report = blankReport();
  readonly #origin = { isDown: false };
  readonly #startedAt = Date.now();
  readonly #counts = new Map<Member, Record<string, number>>();
  #checker = new Checker(MAX_CHANGE_LAG);
  #streams = 0;
  readonly fleet = new Fleet({
    revision: () => {
      if (this.#origin.isDown) throw new Error('The origin is down.');
      return this.#checker.revision;
    },
    uncaught: (error) => this.#found(this.report.uncaught, error),
  });

  constructor(private readonly options: SoakOptions) {}

  async phase(name: Phase, folder: string): Promise<void> {
    const { seconds, phases, readsPerSecond, sabotage, seed } = this.options;
    const deployment = await DEPLOYMENTS[name](PROCESSES);
    // Faults have streams of their own, so that a seed gives the same ones however fast the machine is.
    const stream = (offset: number) => seeded(seed * 1000 + phases.indexOf(name) * 10 + offset);
    this.#checker = new Checker(MAX_CHANGE_LAG);
    try {
      await this.fleet.open({
        name,
        folder,
        maxChangeLag: sabotage === 'trust-forever' ? Number.POSITIVE_INFINITY : MAX_CHANGE_LAG,
        redisFor: deployment.redisFor,
        paceFor: (isTab) => ({
          seed: seed * 1000 + ++this.#streams,
          readsPerSecond:
            readsPerSecond * (isTab ? SHARE_OF_EACH_TAB : (1 - 2 * SHARE_OF_EACH_TAB) / PROCESSES),
          losesChanges: sabotage === 'lose-changes',
        }),
      });
      this.#log(`phase ${name}`);
      const endsAt = Date.now() + (1000 * seconds) / phases.length;
      // Two lanes, so that faults overlap.
      const faults = Promise.all([
        this.#inject(deployment.faults, stream(0), endsAt),
        this.#inject(fleetFaults(this.fleet, this.#origin), stream(1), endsAt),
      ]);
      const changes = stream(2);
      const timers = [
        setInterval(() => this.#change(changes), Math.min((1000 * READS_PER_CHANGE) / readsPerSecond, 200)),
        setInterval(() => Promise.all(this.fleet.members.map((member) => this.#check(member))), 500),
        setInterval(() => this.#weigh(), Math.min(5000, 100 * seconds)),
      ];
      await faults.finally(() => timers.forEach(clearInterval));
      await Promise.all(this.fleet.members.map((member) => this.#retire(member)));
    } finally {
      await deployment.stop();
    }
  }

  finish(): Report {
    const { outcomes } = this.report;
    for (const [name, count] of [...this.#counts.values()].flatMap(Object.entries)) {
      outcomes[name] = (outcomes[name] ?? 0) + count;
    }
    return this.report;
  }

  async #inject(faults: Record<string, Fault>, random: Random, endsAt: number): Promise<void> {
    for (const [name, fault] of shuffled(Object.entries(faults), random)) {
      await sleep(Math.max(0, Math.min(500 + 4000 * random(), endsAt - Date.now())));
      if (Date.now() >= endsAt) break;
      // Most last longer than `maxChangeLag`.
      const duration = Math.round(MAX_CHANGE_LAG * (0.3 + 2.2 * random()));
      this.#log(name);
      this.report.faults[name] = (this.report.faults[name] ?? 0) + 1;
      await fault(() => sleep(duration), seeded(Math.floor(2 ** 30 * random())));
    }
  }

  async #change(random: Random): Promise<void> {
    const change = pickChange(random, this.#checker.revision + 1);
    const member = pick(random() < 0.1 ? this.fleet.members : this.fleet.servers, random);
    const told = this.#checker.commit(change, member);
    const receipt = await this.#ask<Receipt>(member, 'change', change);
    if (!receipt) return;
    told(receipt);
    this.report.changes++;
    if (!receipt.logged) this.report.unloggedChanges++;
  }

  async #check(member: Member): Promise<void> {
    const { report } = this;
    const checker = this.#checker;
    const text = await this.#ask<string>(member, 'diary');
    if (!text) return;
    const diary: Diary & { counts: Record<string, number> } = JSON.parse(text);
    this.#counts.set(member, diary.counts);
    report.reads += diary.reads.length;
    if (member.isTab) report.readsInTabs += diary.reads.length;
    report.slowestRead = Math.max(report.slowestRead, diary.slowestRead);
    for (const read of diary.reads) this.#found(report.violations, checker.judge(read, member));
    for (const where of diary.wrongValues)
      this.#found(report.violations, `${member.name}: wrong value for ${where}`);
    for (const error of diary.failedReads) this.#found(report.failedReads, `${member.name}: ${error}`);
  }

  async #weigh(): Promise<void> {
    const sample = await this.#ask<MemorySample>(this.fleet.servers[0] as Member, 'memory');
    if (sample) this.report.memory.push(sample);
  }

  /** A read that never ends would hang here, until the run's deadline. */
  async #retire(member: Member): Promise<void> {
    await this.#ask(member, 'close');
    await this.#check(member);
  }

  #ask<T>(member: Member, method: string, ...args: unknown[]): Promise<T | undefined> {
    return member.call<T>(method, ...args).catch((error) => {
      if (!member.isGone) this.#found(this.report.uncaught, `${member.name}, ${method}: ${error}`);
      return undefined;
    });
  }

  #found(list: string[], problem: string | undefined): void {
    if (problem && list.push(problem) <= 20) this.#log(`!! ${problem}`);
  }

  #log(line: string): void {
    this.options.log?.(`${((Date.now() - this.#startedAt) / 1000).toFixed(1).padStart(6)} s  ${line}`);
  }
}

/** Runs the built packages under faults, on loopback. */
export async function soak(options: SoakOptions): Promise<Report> {
  const run = new Soak(options);
  const folder = await mkdtemp(join(tmpdir(), 'ragtier-soak-'));
  const limit = options.seconds + 60 * options.phases.length;
  const phases = async () => {
    for (const phase of options.phases) await run.phase(phase, folder);
  };
  const overdue = sleep(1000 * limit, undefined, { ref: false }).then(() => {
    throw new Error(`The soak did not end within ${limit} s: a read, a close or a fault is stuck.`);
  });
  try {
    await Promise.race([phases(), overdue]);
    return run.finish();
  } finally {
    await run.fleet.stop();
    await rm(folder, { recursive: true, force: true });
  }
}
