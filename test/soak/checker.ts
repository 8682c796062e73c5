import { type Change, questionOf } from './corpus.ts';

/** One cache, from `createCache` until it is closed or killed. */
export interface Instance {
  readonly name: string;
  readonly isTab: boolean;
  readonly openedAt: number;
}

export interface Read {
  readonly question: number;
  readonly startedAt: number;
  /** How many of its own changes the instance had been answered on by then. */
  readonly ownChanges: number;
  readonly revision: number;
  readonly stale: boolean;
  readonly source: string;
}

/** How a call that made a change ended. One that was not logged binds only the instance that made it. */
export interface Receipt {
  readonly at: number;
  readonly ownChanges: number;
  readonly logged: boolean;
}

interface Made extends Change {
  readonly by: Instance;
  receipt?: Receipt;
}

/** The documented table of strategies, written out again so that the product does not judge itself. */
function topicsOfChange({ kind, question }: Change): string[] {
  const { scope, documents } = questionOf(question);
  if (kind === 'updated' || kind === 'removed') return [`edit ${documents[0]}`, `${kind} ${scope}`];
  if (kind === 'added' || kind === 'clearScope') return [`${kind} ${scope}`];
  return [kind === 'set' || kind === 'delete' ? `key ${question}` : kind];
}

function topicsOfResult(question: number) {
  const { reader, scope, documents } = questionOf(question);
  const drops = ['clear', `clearScope ${scope}`, `key ${question}`, ...documents.map((id) => `edit ${id}`)];
  const outdates = ['expireAll'];
  if (reader !== 'byId' && reader !== 'plain') outdates.push(`added ${scope}`);
  if (reader === 'hybrid') outdates.push(`updated ${scope}`);
  if (reader === 'versioned') drops.push(`updated ${scope}`, `removed ${scope}`);
  return { drops, outdates, mayBeStale: reader === 'hybrid' || reader === 'active' };
}

/** Knows every change that the origin has committed, and holds each read to the guarantees. */
export class Checker {
  /** How many changes the origin has committed. */
  revision = 0;
  readonly #changes = new Map<string, Made[]>();
  readonly #topics = new Map<number, ReturnType<typeof topicsOfResult>>();
  /** The origin's revision once each `set` had ended: a value that is set is as new as its call. */
  readonly #setAt = new Map<number, number>();

  constructor(private readonly maxChangeLag: number) {}

  /** Commits the next revision. Gives a function to call when the cache has been told. */
  commit(change: Change, by: Instance): (receipt: Receipt) => void {
    const made: Made = { ...change, by };
    this.revision = change.revision;
    for (const topic of topicsOfChange(change)) {
      if (!this.#changes.get(topic)?.push(made)) this.#changes.set(topic, [made]);
    }
    return (receipt) => {
      made.receipt = receipt;
      if (change.kind === 'set') this.#setAt.set(-change.revision, this.revision);
    };
  }

  /** Says what is wrong with the read, if anything is. */
  judge(read: Read, on: Instance): string | undefined {
    const topics = this.#topics.get(read.question) ?? topicsOfResult(read.question);
    this.#topics.set(read.question, topics);
    const what = () => `${on.name} answered question ${read.question} from ${read.source}`;
    if (read.stale && !topics.mayBeStale) return `${what()} as stale, which was not asked for`;
    const revision = read.revision < 0 ? (this.#setAt.get(read.revision) ?? this.revision) : read.revision;
    for (const topic of read.stale ? topics.drops : [...topics.drops, ...topics.outdates]) {
      const changes = this.#changes.get(topic) ?? [];
      for (let i = changes.length - 1; i >= 0 && (changes[i] as Made).revision > revision; i--) {
        const { kind, by, receipt, revision: missed } = changes[i] as Made;
        const rule = this.#ruleThatBinds(changes[i] as Made, read, on);
        if (!rule) continue;
        const age = read.startedAt - (receipt as Receipt).at;
        return `${what()} at revision ${read.revision}, ${age} ms after "${kind}" (revision ${missed}) on ${by.name}: ${rule}`;
      }
    }
    return undefined;
  }

  #ruleThatBinds({ by, receipt, kind }: Made, read: Read, on: Instance): string | undefined {
    if (!receipt) return undefined;
    if (by === on) return read.ownChanges >= receipt.ownChanges ? 'its own change' : undefined;
    // A tab's changes stay in its browser, and the feed carries no change to a key.
    const isAboutKey = kind === 'set' || kind === 'delete';
    if (!receipt.logged || (by.isTab !== on.isTab && (by.isTab || isAboutKey))) return undefined;
    if (by.isTab === on.isTab && on.openedAt > receipt.at) return 'opened after the change';
    return read.startedAt - receipt.at > this.maxChangeLag ? 'past maxChangeLag' : undefined;
  }
}
