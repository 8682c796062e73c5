// The guarantees, restated over what users can see: when each call began and ended, and what it gave.
// Nothing here knows of stamps, mirrors or subjects.
import { isDeepStrictEqual } from 'node:util';
import { areRelated, type Corpus, cosine, type Hit, isWithin } from './corpus.ts';
import { type Path, type Question, SCOPES, type Settings } from './scenario.ts';

/** `order` tells apart events of the same millisecond. */
export interface Instant {
  readonly order: number;
  readonly time: number;
}

export const NEVER: Instant = { order: Number.POSITIVE_INFINITY, time: Number.POSITIVE_INFINITY };

export interface Actor {
  readonly settings: Settings;
  readonly opened: Instant;
}

export interface Answer {
  readonly mark: string;
  readonly hits: Hit[];
  readonly extras: unknown[];
}

/** One call of a loader, or one value given to `set`. */
export interface Load {
  readonly by: Actor;
  readonly question: Question;
  readonly hits: Hit[];
  readonly isSet: boolean;
  readonly near?: { center: number[]; cutoff: number };
  began: Instant;
  ended: Instant;
}

export interface Change {
  readonly kind: 'added' | 'updated' | 'removed' | 'set' | 'delete' | 'expireAll' | 'clear';
  readonly by: Actor;
  readonly called: Instant;
  readonly scope?: Path;
  readonly document?: number;
  readonly vector?: number[];
  readonly question?: Question;
  /** For a change that was rejected, when its retry is known to have succeeded. */
  resolved: Instant;
  /** The instances that were on a sound connection when it resolved, and since when they have had it. */
  readonly heard: Map<Actor, Instant>;
  /** When the log may have lost it. */
  lost: Instant;
}

export interface Read {
  readonly by: Actor;
  readonly question: Question;
  readonly began: Instant;
  readonly answer: Answer;
  /** `undefined` where the call does not say. */
  readonly stale: boolean | undefined;
  /** Until when a fault may have kept the reader from the log. */
  readonly troubledUntil: number;
}

export class Violation extends Error {}

export const answerOf = (number: number, hits: Hit[]): Answer => ({
  mark: `<load ${number}>`,
  hits: hits.map((hit) => ({ ...hit })),
  extras: [new Date(number), BigInt(number), undefined],
});

export const numberIn = (text: string) => Number(/<load (\d+)>/.exec(text)?.[1]);

const isSame = (a: Question, b: Question) => a.kind === b.kind && a.topic === b.topic && a.scope === b.scope;

/** The table of strategies, and what the other calls do. */
export function effectOf(change: Change, load: Load): 'drops' | 'outdates' | undefined {
  const { kind, scope = [] } = change;
  const { question, hits, near } = load;
  if (change.question) return isSame(change.question, question) ? 'drops' : undefined;
  if (kind === 'clear') return isWithin(SCOPES[question.scope], scope) ? 'drops' : undefined;
  if (kind === 'expireAll') return 'outdates';

  const { strategy, model } = load.by.settings;
  if (strategy === 'ttl') return undefined;
  const cited = question.kind === 'plain' ? [question.topic] : hits.map(({ id }) => id);
  const cites = question.kind === 'opaque' || cited.includes(change.document as number);
  const isOpenEnded = question.kind !== 'plain' || (hits.length === 0 && !load.isSet);
  const isAmongAll = isOpenEnded && areRelated(SCOPES[question.scope], scope);
  if (kind !== 'added' && (cites || (strategy === 'versioned' && isAmongAll))) return 'drops';
  if (!isAmongAll || !(kind === 'added' || (kind === 'updated' && strategy === 'hybrid'))) return undefined;
  const vector = change.by.settings.model === model ? change.vector : undefined;
  return near && vector && cosine(vector, near.center) < near.cutoff ? undefined : 'outdates';
}

/** Guarantees 1 and 2: whether the reader must know of the change. */
function binds({ by, called, resolved, heard }: Change, { by: reader, began }: Read): boolean {
  if (by === reader) return called.order < began.order;
  if (resolved.order > began.order) return false;
  return (
    resolved.order < reader.opened.order ||
    resolved.time + reader.settings.maxChangeLag <= began.time ||
    (heard.get(reader) ?? NEVER).order < began.order
  );
}

export class Oracle {
  readonly loads: Load[] = [];
  readonly changes: Change[] = [];

  constructor(
    private readonly corpus: Corpus,
    private readonly indexLag: number,
  ) {}

  /** Throws if the read breaks a guarantee. Tells whether it was also held against a brute-force search. */
  check(read: Read): boolean {
    const { answer, question, began, by } = read;
    const number = numberIn(answer.mark);
    const load = this.loads[number];
    const fail = (rule: string) => {
      throw new Violation(`${rule}: the read at ${JSON.stringify(began)} got ${answer.mark}`);
    };
    if (!isSame(load.question, question) || load.by.settings.model !== by.settings.model)
      fail('Scopes and models never share');
    if (!isDeepStrictEqual(answer, answerOf(number, load.hits))) fail('Same value from every tier');

    const { staleWhileRevalidate, staleIfError } = by.settings;
    const grace = read.stale === false ? 0 : Math.max(staleWhileRevalidate, staleIfError);
    if (read.stale && grace === 0) fail('Stale only under a stale option');
    if (began.time >= load.ended.time + load.by.settings.ttl + grace) fail('Expiry is absolute');

    let mayBeBehind = grace > 0;
    for (const change of this.changes) {
      const since = binds(change, read) ? this.#overtakenAt(change, load, read) : 'unsure';
      if (since === 'unsure') mayBeBehind ||= change.document !== undefined;
      if (typeof since !== 'number') continue;
      const effect = effectOf(change, load);
      if (
        effect === 'drops' ||
        (effect && (grace === 0 || began.time >= Math.max(since, load.ended.time) + grace))
      )
        fail(`A change is final (${change.kind} at ${JSON.stringify(change.called)} ${effect} it)`);
    }

    if (mayBeBehind || load.isSet || load.by.settings.strategy !== 'hybrid') return false;
    const { hits } = this.corpus.search(question, by.settings.model, Number.POSITIVE_INFINITY);
    if (!isDeepStrictEqual(answer.hits, hits)) fail("'hybrid' serves only what the origin would");
    return true;
  }

  /** The time at which the change last met the load's result, if the load can have missed it. */
  #overtakenAt(change: Change, load: Load, read: Read): number | 'reflected' | 'unsure' {
    const { called, resolved } = change;
    if (load.began.order < called.order) return resolved.time;
    const lags = change.document !== undefined || change.kind === 'expireAll';
    if (!lags || load.isSet || load.began.time >= called.time + this.indexLag) return 'reflected';
    // An instance that first reads the log after it has lost a change cannot know that there was one.
    if (change.lost.order < load.began.order && change.by !== load.by) return 'unsure';
    // Nor can one that is cut off from the log, which trusts its own loads for `maxChangeLag`.
    const isOwnAndYoung =
      load.by === read.by && read.began.time < load.began.time + read.by.settings.maxChangeLag;
    if (isOwnAndYoung && change.by !== read.by && read.troubledUntil >= called.time) return 'unsure';
    // Clocks differ between hosts, so each instance starts the window when it learns of the change.
    const windowEnds = Math.max(load.began.time, change.by === load.by ? 0 : resolved.time) + this.indexLag;
    return read.began.time >= windowEnds ? Math.max(windowEnds, resolved.time) : 'unsure';
  }
}
