import { Corpus, embed, scopeOfDocument } from './corpus.ts';
import { type Instance, type Loader, type Outcome, scopeOption } from './instance.ts';
import { answerOf, type Change, effectOf, type Load, NEVER, numberIn, Oracle, Violation } from './oracle.ts';
import { type Question, SCOPES, type Scenario, type Step } from './scenario.ts';
import { World } from './world.ts';

/** How often each thing happened, over all runs. */
export type Tally = Record<string, number>;

type StepOf<Do> = Extract<Step, { do: Do }>;

const ORIGIN_FAILED = new Error('The origin failed.');
const ABORTED = new Error('The caller left.');
/** Longer than any breaker stays open. */
const RECOVERY_MS = 5000;

const takeFrom = <T>(items: T[], pick: number): T | undefined => items.splice(pick % items.length, 1)[0];

/** Plays one scenario, and shows the oracle all that happens. */
export class Simulation {
  readonly #world: World;
  readonly #corpus = new Corpus();
  readonly #oracle: Oracle;
  readonly #heldLoads: ((fails: boolean) => void)[] = [];
  readonly #openReads = new Set<AbortController>();
  readonly #justResolved: Change[] = [];
  readonly #failures: unknown[] = [];

  constructor(
    private readonly scenario: Scenario,
    private readonly tally: Tally,
  ) {
    this.#world = new World(scenario);
    this.#oracle = new Oracle(this.#corpus, scenario.indexLag);
  }

  async run(): Promise<void> {
    const giveBackTime = this.#world.takeOverTime();
    try {
      for (const step of this.scenario.steps) {
        this.#count('steps');
        const playing = this.#play(step);
        if (playing) await playing;
        if (!step.hasty) await this.#settle();
      }
      await this.#audit();
    } finally {
      giveBackTime();
    }
  }

  #play(step: Step): Promise<void> | void {
    const world = this.#world;
    const instance = world.instances['on' in step ? step.on : 0];
    const question = this.scenario.questions['ask' in step ? step.ask : 0];
    switch (step.do) {
      case 'read': {
        const load = this.#loader(instance, question, step.origin);
        return this.#read(instance, question, (signal) => instance.read(question, load, signal));
      }
      case 'peek':
        return this.#read(instance, question, () => instance.peek(question));
      case 'finishLoad':
        return takeFrom(this.#heldLoads, step.pick)?.(step.fails);
      case 'abort':
        return takeFrom([...this.#openReads], step.pick)?.abort(ABORTED);
      case 'edit':
        return this.#edit(instance, step);
      case 'set':
        return this.#set(instance, { ...question, kind: 'plain' });
      case 'delete':
        return this.#change({ kind: 'delete', by: instance, question }, () => instance.delete(question));
      case 'expireAll':
        return this.#change({ kind: 'expireAll', by: instance }, () => instance.cache.expireAll());
      case 'clear': {
        const scope = SCOPES[step.scope];
        return this.#change({ kind: 'clear', by: instance, scope }, () =>
          instance.cache.clear(scopeOption(scope)),
        );
      }
      case 'wait':
        return world.wait(step.ms, step.frozen ? 1 : 4);
      case 'restart':
        if (step.crashes) instance.link.faults = { log: 'down', shared: 'down', disk: 'down' };
        instance.isLive = false;
        instance.cache.close().catch((error) => this.#failures.push(error));
        world.instances[step.on] = world.open(step.on, step.settings);
        return;
      case 'break':
        instance.link.faults[step.store] = step.fault;
        return;
      case 'mend':
        instance.link.faults = {};
        return;
      case 'deliver':
        return takeFrom(world.held, step.pick)?.();
      case 'replayWrite': {
        const write = world.writes.at(-1 - (step.pick % world.writes.length));
        if (write) world.writes.push({ ...write, at: world.instant(), writer: undefined });
        return write?.tier.set([write.record]);
      }
      case 'loseLog':
        return world.log.lose(step.kept).then(() => this.#noteLoss(this.#oracle.changes));
      case 'audit':
        return this.#audit();
    }
  }

  async #settle(): Promise<void> {
    const world = this.#world;
    await world.settle();
    // Guarantee 2's "within milliseconds".
    for (const change of this.#justResolved.splice(0)) {
      for (const instance of world.instances) {
        const { delayed, troubledAt } = instance.link;
        if (delayed === 0 && troubledAt < change.called.time - RECOVERY_MS)
          change.heard.set(instance, world.instant());
      }
    }
    if (this.#failures.length > 0) throw this.#failures[0];
  }

  #read(by: Instance, question: Question, read: (signal: AbortSignal) => Promise<Outcome>): void {
    const began = this.#world.instant();
    const caller = new AbortController();
    this.#openReads.add(caller);
    const check = ({ value: answer, stale, source }: Outcome) => {
      if (!answer) return;
      const troubledUntil = by.link.troubledAt + RECOVERY_MS;
      if (this.#oracle.check({ by, question, began, answer, stale, troubledUntil }))
        this.#count('bruteForce');
      if (source) this.#count('lookups', source, stale ? 'stale' : 'fresh');
      // No other caller may see this.
      Reflect.set(answer.hits, 0, 'scribble');
    };
    const excuse = (error: { name?: string }) => {
      const isOwn = error === ORIGIN_FAILED || (error === ABORTED && caller.signal.aborted);
      const excuses = ['TimeoutError', 'OverloadError', by.isLive || 'ClosedError'];
      if (!isOwn && !excuses.includes(error.name as string))
        throw new Violation(`The cache never fails a read: ${error}`, { cause: error });
    };
    read(caller.signal)
      .then(check, excuse)
      .catch((error) => this.#failures.push(error))
      .finally(() => this.#openReads.delete(caller));
  }

  #loader(by: Instance, question: Question, origin: StepOf<'read'>['origin']): Loader {
    return async (context) => {
      const began = this.#world.instant();
      const { hits, center, cutoff } = this.#corpus.search(question, by.settings.model, began.time);
      const near = question.kind === 'vector' ? { center, cutoff } : undefined;
      const load: Load = { by, question, hits, near, isSet: false, began, ended: NEVER };
      const number = this.#oracle.loads.push(load) - 1;
      const fails = origin === 'holds' ? new Promise((end) => this.#heldLoads.push(end)) : origin === 'fails';
      if (await fails) throw ORIGIN_FAILED;
      if (near) context.near(center, cutoff);
      load.ended = this.#world.instant();
      return answerOf(number, hits);
    };
  }

  #edit(by: Instance, { document, removes, angle, narrowed, withVectors, lagShare }: StepOf<'edit'>): void {
    const kind = !this.#corpus.has(document) ? 'added' : removes ? 'removed' : 'updated';
    const indexedAt = this.#world.clock.now() + lagShare * this.scenario.indexLag;
    this.#corpus.edit(document, kind === 'removed' ? undefined : angle, indexedAt);
    const scope = narrowed ? scopeOfDocument(document) : [];
    const vector = withVectors && kind !== 'removed' ? embed(by.settings.model, angle) : undefined;
    const options = { ...scopeOption(scope), ...(vector && { vectors: [vector] }) };
    this.#change({ kind, by, document, scope, vector }, () => by.cache.documents[kind](document, options));
  }

  #set(by: Instance, question: Question): void {
    // Only loaders are protected from racing a change, so the value counts from when `set` resolves.
    const load: Load = { by, question, hits: [], isSet: true, began: NEVER, ended: this.#world.instant() };
    const answer = answerOf(this.#oracle.loads.push(load) - 1, []);
    this.#change({ kind: 'set', by, question }, async () => {
      await by.set(question, answer);
      load.began = this.#world.instant();
    });
  }

  #change(facts: Omit<Change, 'called' | 'resolved' | 'heard' | 'lost'>, call: () => Promise<void>): void {
    const { changes } = this.#oracle;
    const change: Change = {
      ...facts,
      called: this.#world.instant(),
      resolved: NEVER,
      heard: new Map(),
      lost: NEVER,
    };
    changes.push(change);
    // Retries fill a log too, so a short one may be trimmed of anything.
    if (this.scenario.logRecords < 10) this.#noteLoss([change]);
    call().then(
      () => {
        change.resolved = this.#world.instant();
        this.#justResolved.push(change);
      },
      (error) => {
        if (error.name === 'ChangeNotLoggedError') this.#count('rejectedChanges');
        else this.#failures.push(error);
      },
    );
  }

  #noteLoss(changes: Change[]): void {
    for (const change of changes) if (change.lost === NEVER) change.lost = this.#world.instant();
  }

  /** With every fault mended, each read ends, each change gets through, and `flush` leaves no dropped text. */
  async #audit(): Promise<void> {
    const world = this.#world;
    await world.mend();
    await this.#finish('A read never ended', () => this.#openReads.size === 0);
    // The first round logs the changes that were rejected, and the second carries them out everywhere.
    for (let round = 0; round < 2; round++) {
      let flushed = false;
      Promise.all(world.instances.map(({ cache }) => cache.flush())).then(
        () => {
          flushed = true;
        },
        (error) => this.#failures.push(error),
      );
      await this.#finish('flush never ended', () => flushed);
    }
    for (const change of this.#oracle.changes) {
      if (change.resolved === NEVER && (change.by as Instance).isLive) change.resolved = world.instant();
    }
    await this.#checkErasure();
  }

  async #finish(complaint: string, isDone: () => boolean): Promise<void> {
    for (let waits = 0; waits < 100; waits++) {
      await this.#settle();
      if (isDone()) return;
      if (this.#heldLoads.length === 0) this.#world.clock.advance(250);
      for (const end of this.#heldLoads.splice(0)) end(false);
    }
    throw new Violation(complaint);
  }

  async #checkErasure(): Promise<void> {
    const lastWrites = new Map(
      this.#world.writes.map((write) => [write.tier, new Map<string, typeof write>()]),
    );
    for (const write of this.#world.writes) lastWrites.get(write.tier)?.set(write.record.key, write);
    for (const { tier, record, at, writer } of [...lastWrites.values()].flatMap((byKey) => [
      ...byKey.values(),
    ])) {
      const number = numberIn(Buffer.from(record.bytes).toString('latin1'));
      const load = this.#oracle.loads[number];
      const change = this.#oracle.changes.find(
        (candidate) =>
          candidate.resolved !== NEVER &&
          !candidate.question &&
          load.began.order < candidate.called.order &&
          effectOf(candidate, load) === 'drops' &&
          // A write that lands after the erasure, with no writer left to see to it, stays until it expires.
          (writer?.isLive || at.order < candidate.called.order),
      );
      if (!change) continue;
      this.#count('erasures');
      const [bytes] = await tier.get([record.key]);
      if (bytes && Buffer.compare(bytes, record.bytes) === 0)
        throw new Violation(`Erasure: <load ${number}> is in ${tier.name} after ${change.kind} and flush`);
    }
  }

  #count(...names: string[]): void {
    for (const name of names) this.tally[name] = (this.tally[name] ?? 0) + 1;
  }
}
