import type { Engine } from '../../cache/engine.js';
import type { LoadContext, Loading, Question } from '../../cache/request.js';
import type { LoadNotes } from '../../cache/results.js';
import type { Moment } from '../../changes/changes.js';
import { type Entry, UNTOUCHED } from '../../entry/entry.js';
import { writeParams } from '../../entry/key-text.js';
import { unitVector } from '../../entry/vectors.js';
import { duration } from '../../support/options.js';
import { cutoffOf, documentsOf, type VectorHit } from '../vector-hits.js';
import { Calibration } from './calibration.js';
import type { SimilarSettings } from './options.js';
import { type Candidate, type Pool, Pools } from './pools.js';
import { candidatesOf, overlapOf, rank } from './ranking.js';

export interface SimilarStats {
  /** `'indistinct'`: the model gives many different texts one vector. Answers are given only when `'ready'`. */
  readonly state: 'learning' | 'ready' | 'indistinct';
  /** Questions that had no cached answer of their own. */
  readonly questions: number;
  /** Those that a similar question was good enough for. Each was then served or checked. */
  readonly eligible: number;
  readonly served: number;
  /** The mean overlap of the eligible answers that were checked against the origin. */
  readonly overlap: number | undefined;
  /** How often quality fell, so that learning began again. */
  readonly backOffs: number;
  /** Questions whose candidates are kept, and the memory that takes. */
  readonly entries: number;
  readonly bytes: number;
}

/** The two steps of one vector search. */
export interface VectorSearch {
  readonly params: object;
  readonly topK: number;
  embedQuery(context: LoadContext): Promise<Float32Array>;
  find(
    vector: Float32Array,
    count: number,
    context: LoadContext,
  ): Promise<{ hits: readonly VectorHit[]; answer: readonly VectorHit[] }>;
}

type Place = Pick<Pool, 'key' | 'group' | 'vector'>;

/** An answer that was held back, to be compared with the origin's. */
interface Check {
  readonly hits: readonly VectorHit[];
  readonly margin: number;
  readonly eligible: boolean;
}

const POOLS_TO_MERGE = 8;
/** Two texts this close are one to the model, whatever they say. */
const SAME_VECTOR = 0.9999;
/** If this share of the last 50 or so questions had another text's vector, the model does not know their language. */
const INDISTINCT_SHARE = 0.25;
const INDISTINCT_MEMORY = 50;

const isEarlier = (a: Moment, b: Moment) => (a.version - b.version || a.startedAt - b.startedAt) < 0;

const shared = new WeakMap<Engine, Map<string, SimilarQuestions>>();

/** Answers a question by ranking the candidates of similar ones against its own vector. */
export class SimilarQuestions {
  readonly #pools: Pools;
  readonly #calibration: Calibration;
  readonly #counts = { questions: 0, eligible: 0, served: 0 };
  readonly #checked = { count: 0, overlap: 0 };
  #indistinct = 0;

  /** Equal retrievers share what they learn, so making one for each request is harmless. */
  static of(engine: Engine, identity: readonly string[], settings: SimilarSettings): SimilarQuestions {
    const key = JSON.stringify([identity, settings]);
    const all = shared.get(engine) ?? new Map<string, SimilarQuestions>();
    const questions = all.get(key) ?? new SimilarQuestions(engine, settings);
    shared.set(engine, all.set(key, questions));
    return questions;
  }

  private constructor(
    private readonly engine: Engine,
    private readonly settings: SimilarSettings,
  ) {
    const memoryBytes = engine.stack.memory?.entries.capacity.maxBytes ?? 16 * 2 ** 20;
    this.#pools = new Pools(engine, settings.maxBytes ?? memoryBytes / 2);
    this.#calibration = new Calibration(settings.minOverlap);
  }

  stats(): SimilarStats {
    const { threshold, backOffs } = this.#calibration;
    const { count, overlap } = this.#checked;
    return {
      state:
        this.#indistinct > INDISTINCT_SHARE ? 'indistinct' : threshold === undefined ? 'learning' : 'ready',
      ...this.#counts,
      overlap: count > 0 ? overlap / count : undefined,
      backOffs,
      entries: this.#pools.size,
      bytes: this.#pools.bytes,
    };
  }

  loaderFor(question: Question, search: VectorSearch): Loading {
    const { changes, clock } = this.engine;
    const { params, topK } = search;
    const placeOf = (vector: Float32Array): Place => ({
      key: question.key,
      group: `${vector.length} ${question.settings.scope.text}|${writeParams(params)}`,
      vector: unitVector(vector, 'The vector of the query'),
    });
    let vector: Float32Array | undefined;
    let check: Check | undefined;
    return {
      reuse: async (context) => {
        vector ??= await search.embedQuery(context);
        this.#counts.questions++;
        const isConfirmed = changes.follower.isCurrent(clock.now()) || (await changes.follower.confirm());
        const outcome = isConfirmed ? this.#consider(question, placeOf(vector), topK) : undefined;
        check = outcome?.check;
        return outcome?.answer;
      },
      load: async (context) => {
        const start = changes.moment();
        vector ??= await search.embedQuery(context);
        let ttl: number | undefined;
        const setTtl: LoadContext['setTtl'] = (given) => {
          context.setTtl(given);
          ttl = duration(given, 'setTtl(ttl)');
        };
        const count = Math.max(this.settings.candidates, 2 * topK);
        const { hits, answer } = await search.find(vector, count, { ...context, setTtl });
        const place = placeOf(vector);
        const candidates = candidatesOf(hits, place.vector);
        // A degraded or cut-short reply is neither the truth nor worth keeping.
        if (ttl === 0 || context.signal.aborted) return answer;
        if (check) this.#learn(check, candidates.slice(0, topK));
        if (candidates.length >= topK) this.#keep(question, place, candidates, start, ttl);
        return answer;
      },
    };
  }

  #consider(question: Question, place: Place, topK: number): { answer?: Entry; check?: Check } | undefined {
    const neighbours = this.#pools.near(place, POOLS_TO_MERGE);
    const [nearest] = neighbours;
    // A question whose vector has no direction is near nothing.
    if (!nearest || Number.isNaN(nearest.cosine)) return undefined;
    // The origin would agree with such an answer, so no check could find it wrong: it is no evidence either.
    const hasTwin = nearest.cosine > SAME_VECTOR;
    this.#indistinct += (Number(hasTwin) - this.#indistinct) / INDISTINCT_MEMORY;
    if (hasTwin || this.#indistinct > INDISTINCT_SHARE) return undefined;

    const isCheck = this.settings.shadow || this.engine.clock.random() < this.#calibration.checkRate;
    const { top, margin } = rank(neighbours, place.vector, topK);
    const eligible = this.#calibration.admits(margin);
    if (!eligible && !isCheck) return undefined;
    const hits = top.map((best) => this.#pools.hitAt(best.pool, best.place, best.cosine));
    const pools = neighbours.map(({ item }) => item);
    const answer = this.#entryFor(question, place, pools, hits);
    if (!answer) return undefined;
    if (eligible) this.#counts.eligible++;
    if (isCheck) return { check: { hits, margin, eligible } };
    this.#counts.served++;
    for (const { pool } of top) this.#pools.touch(pool);
    return { answer };
  }

  /**
   * 1. a pool is loaded; 2. a document is added, too far from that question to outdate its result; 3. a similar
   * question comes, to which it is the nearest. So the answer is judged as a result of the new question, with that
   * question's key, region and citations, whose load began when the oldest pool's did.
   */
  #entryFor(question: Question, { vector }: Place, pools: Pool[], hits: VectorHit[]): Entry | undefined {
    const { results, ids, changes, clock } = this.engine;
    const { start, entry: oldest } = pools.reduce((a, b) => (isEarlier(b.start, a.start) ? b : a));
    const notes: LoadNotes = {
      ttl: undefined,
      regions: [{ center: vector, cutoff: cutoffOf(hits, hits.length) }],
      borrowedFrom: {
        loadedAt: oldest.loadedAt,
        expiresAt: Math.min(...pools.map(({ entry }) => entry.expiresAt)),
      },
    };
    const { entry } = results.fromLoad(question, ids.of(question.key), hits, start, notes);
    return changes.judge(entry) === UNTOUCHED && clock.now() < entry.expiresAt ? entry : undefined;
  }

  #learn({ hits, margin, eligible }: Check, truth: readonly Candidate[]): void {
    const overlap = overlapOf(hits, truth);
    this.#calibration.record(margin, overlap);
    if (!eligible) return;
    this.#checked.count++;
    this.#checked.overlap += overlap;
  }

  #keep(
    question: Question,
    place: Place,
    candidates: Candidate[],
    start: Moment,
    ttl: number | undefined,
  ): void {
    const { results, ids, events } = this.engine;
    const cutoff = cutoffOf(candidates, candidates.length);
    // A vector with no direction cannot be ranked.
    if (Number.isNaN(cutoff)) return;
    const documents = () => documentsOf(candidates);
    const citingAll = { ...question, settings: { ...question.settings, documents, isEmpty: () => false } };
    const notes = { ttl, regions: [{ center: place.vector, cutoff }] };
    try {
      const { entry } = results.fromLoad(citingAll, ids.of(question.key), true, start, notes);
      this.#pools.add({ ...place, cutoff, start, entry }, candidates);
    } catch (error) {
      events.report('value', error);
    }
  }
}
