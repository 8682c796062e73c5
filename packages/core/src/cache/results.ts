import type { Changes, Moment } from '../changes/changes.js';
import type { Dependent } from '../changes/mirror.js';
import { type Subjects, scopePath, subjectsOfResult } from '../changes/subjects.js';
import { Entry, UNTOUCHED } from '../entry/entry.js';
import { encodeEntry, stampEntry } from '../entry/format.js';
import { keySubject } from '../entry/keys.js';
import type { Region } from '../entry/vectors.js';
import type { Clock } from '../support/clock.js';
import type { Platform } from '../support/platform.js';
import { type Cited, checkCitations, EVERY_DOCUMENT } from './entry-options.js';
import type { Question } from './request.js';

/** What a loader has said about its result through its context. */
export interface LoadNotes {
  ttl: number | undefined;
  regions: Region[];
  /** Set if the result was made from those of similar questions, which it does not outlive. */
  borrowedFrom?: Pick<Entry, 'loadedAt' | 'expiresAt'>;
}

export interface Loaded {
  readonly entry: Entry;
  /** From when a change that the origin may have lagged behind applies again; `Infinity` if none does. */
  readonly settlesAt: number;
}

/** Expiry is spread over the last `jitter` of `ttl`, and never past it. */
export const lifeOf = (ttl: number, jitter: number, random: number): number =>
  Math.min(ttl, Math.ceil(ttl * (1 - jitter * random)));

/** Turns a value into an entry: works out what it depends on and how long it lives. */
export class Results {
  constructor(
    private readonly changes: Changes,
    private readonly clock: Clock,
    private readonly platform: Platform,
  ) {}

  /** What the result is known to depend on before it is loaded. */
  foreseen(question: Question, id: string): Dependent {
    const { drops, outdates } = this.#subjects(question, this.#cited(question, undefined), false);
    return { drops, outdates, keySubject: keySubject(id), regions: [] };
  }

  /** Throws if the value cannot be stored. */
  fromLoad(question: Question, id: string, value: unknown, start: Moment, notes: LoadNotes): Loaded {
    const { settings } = question;
    const { borrowedFrom } = notes;
    const loadedAt = borrowedFrom?.loadedAt ?? this.clock.now();
    const isEmpty = settings.isEmpty(value);
    const cited = this.#cited(question, value);
    // With `near`, even a plain key says that a new document could change it.
    const { drops, outdates } = this.#subjects(question, cited, isEmpty || notes.regions.length > 0);
    // Any vector at all could enter an empty result.
    const regions = isEmpty ? [] : notes.regions;
    const ttl = notes.ttl ?? (isEmpty ? Math.min(settings.emptyTtl, settings.ttl) : settings.ttl);
    const { dropsAt, outdatesAt } = this.changes.settling({ drops, outdates, regions }, start.startedAt);
    const expiresAt = Math.min(
      this.#expiry(question, ttl, loadedAt),
      outdatesAt,
      dropsAt,
      borrowedFrom?.expiresAt ?? UNTOUCHED,
    );
    const keepUntil = ttl === 0 ? loadedAt : Math.min(expiresAt + staleFor(question), dropsAt);
    const loadTime = Math.max(0, loadedAt - start.startedAt);
    const documents = listed(cited);
    const similar = borrowedFrom !== undefined;
    const header = { loadedAt, expiresAt, keepUntil, loadTime, drops, outdates, documents, regions, similar };
    const entry = this.stamp(id, encodeEntry(header, value, this.platform), start);
    return { entry, settlesAt: Math.min(dropsAt, outdatesAt) };
  }

  /** The bytes of a value given to `set`, which get their stamp once the change is in the log. */
  fromSet(question: Question, value: unknown): Uint8Array {
    const now = this.clock.now();
    const { ttl } = question.settings;
    const cited = this.#cited(question, value);
    const expiresAt = this.#expiry(question, ttl, now);
    const keepUntil = ttl === 0 ? now : expiresAt + staleFor(question);
    const { drops, outdates } = this.#subjects(question, cited, false);
    const documents = listed(cited);
    const header = {
      loadedAt: now,
      expiresAt,
      keepUntil,
      loadTime: 0,
      drops,
      outdates,
      documents,
      regions: [],
    };
    return encodeEntry(header, value, this.platform);
  }

  stamp(id: string, bytes: Uint8Array, start: Moment): Entry {
    const entry = new Entry(id, stampEntry(id, bytes, start, this.platform), this.platform);
    entry.version = start.version;
    entry.startedAt = start.startedAt;
    return entry;
  }

  #expiry({ settings }: Question, ttl: number, now: number): number {
    return now + lifeOf(ttl, settings.jitter, this.clock.random());
  }

  #cited({ source, query, settings: { documents } }: Question, value: unknown): Cited {
    // Ids are never guessed.
    if (documents === undefined && source.kind === 'retriever') return EVERY_DOCUMENT;
    let cited: Cited = [];
    if (typeof documents !== 'function') cited = documents ?? [];
    else if (value !== null && value !== undefined) cited = checkCitations(documents(value));
    if (cited === EVERY_DOCUMENT) return cited;
    return [...new Set(source.kind === 'byId' ? [query, ...cited] : cited)];
  }

  #subjects({ source, settings }: Question, cited: Cited, isOpenEnded: boolean): Subjects {
    return subjectsOfResult({
      strategy: settings.strategy,
      path: scopePath(settings.scope, this.platform),
      documents: listed(cited),
      openEnded: isOpenEnded || source.kind === 'retriever',
    });
  }
}

const listed = (cited: Cited) => (cited === EVERY_DOCUMENT ? undefined : cited);

const staleFor = ({ settings }: Question) => Math.max(settings.staleWhileRevalidate, settings.staleIfError);
