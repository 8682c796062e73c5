import type { Cache } from '@ragtier/core';
import type { Read, Receipt } from './checker.ts';
import {
  type Answer,
  answerTo,
  type Change,
  isIntact,
  numberOf,
  pickQuestion,
  questionOf,
  seeded,
} from './corpus.ts';

export interface Pace {
  readonly seed: number;
  readonly readsPerSecond: number;
  /** Confirms changes without telling the cache, to show that the checker notices. */
  readonly losesChanges: boolean;
}

/** What has happened since the last one. */
export interface Diary {
  readonly reads: Read[];
  readonly wrongValues: string[];
  readonly failedReads: string[];
  slowestRead: number;
}

export type Workload = ReturnType<typeof startWorkload>;

const TICK_MS = 25;
const MOST_AT_ONCE = 500;

class OriginError extends Error {}

const trueNow = Date.now;

/** Moves the clock that the cache sees. The diary keeps true time. */
export function setClock(offset: number): void {
  Date.now = () => trueNow() + offset;
}

/** Reads without end, in a process or a tab. `askOrigin` gives the origin's revision. */
export function startWorkload(cache: Cache, askOrigin: () => Promise<number>, pace: Pace) {
  const random = seeded(pace.seed);
  const blank = (): Diary => ({ reads: [], wrongValues: [], failedReads: [], slowestRead: 0 });
  const underWay = new Set<Promise<unknown>>();
  let diary = blank();
  let ownChanges = 0;
  let isStopping = false;
  // Trouble with the stores is the point of the exercise.
  cache.on('error', () => {});

  async function load(question: number): Promise<Answer> {
    const revision = await askOrigin().catch((cause) => Promise.reject(new OriginError('down', { cause })));
    // An answer that is slow to come back gives changes the time to overtake it.
    await new Promise((resolve) => setTimeout(resolve, 200 * random() ** 8));
    return answerTo(question, revision);
  }

  const documents = (answer: Answer) => answer.documents;
  const retriever = (strategy: 'active' | 'hybrid' | 'versioned', options = {}) =>
    cache.retriever(
      strategy,
      (query, _params: unknown, { scope }) => load(numberOf(strategy, query, scope)),
      {
        documents,
        strategy,
        ...options,
      },
    );
  const searches = {
    active: retriever('active', { staleIfError: '1m', ttl: '20s' }),
    hybrid: retriever('hybrid', { staleWhileRevalidate: '1m' }),
    versioned: retriever('versioned'),
  };
  const byId = cache.byId('byId', (id, { scope }) => load(numberOf('byId', id, scope)));

  async function lookUp(question: number) {
    const { reader, query, scope } = questionOf(question);
    if (reader !== 'byId' && reader !== 'plain') return searches[reader].lookup(query, undefined, { scope });
    const value = await (reader === 'byId'
      ? byId(query, { scope })
      : cache.getOrLoad(query, () => load(question), { scope, documents }));
    return { value, stale: false, source: reader };
  }

  async function note(question: number): Promise<void> {
    const start = { question, startedAt: trueNow(), ownChanges };
    try {
      const { value, stale, source } = await lookUp(question);
      if (!isIntact(value, question)) diary.wrongValues.push(`question ${question} from ${source}`);
      else {
        diary.reads.push({ ...start, revision: value.revision, stale, source });
        // No other caller may see this.
        value.documents.length = 0;
      }
    } catch (error) {
      if (!(error instanceof OriginError)) diary.failedReads.push(String(error));
    }
    diary.slowestRead = Math.max(diary.slowestRead, trueNow() - start.startedAt);
  }

  function track<T>(work: Promise<T>): Promise<T> {
    underWay.add(work);
    return work.finally(() => underWay.delete(work));
  }

  const read = (question: number) => void track(note(question));

  function tell({ kind, question, revision }: Change): Promise<void> {
    const { reader, query, scope, documents: cited } = questionOf(question);
    if (kind === 'set') return cache.set(query, answerTo(question, -revision), { scope, documents });
    if (kind === 'clearScope') return cache.clear({ scope });
    if (kind === 'clear' || kind === 'expireAll') return cache[kind]();
    if (kind !== 'delete') return cache.documents[kind](cited[0] as string, { scope });
    if (reader === 'plain' || reader === 'byId') return cache.delete(query, { scope });
    return searches[reader].delete(query, undefined, { scope });
  }

  let lastTick = trueNow();
  const timer = setInterval(() => {
    // A late tick makes up for lost time, but not for a whole freeze.
    const elapsed = Math.min(trueNow() - lastTick, 10 * TICK_MS);
    lastTick = trueNow();
    const due = Math.floor((pace.readsPerSecond * elapsed) / 1000 + random());
    for (let i = 0; i < due && underWay.size < MOST_AT_ONCE; i++) read(pickQuestion(random));
  }, TICK_MS);

  return {
    async change(change: Change): Promise<Receipt> {
      let logged = true;
      try {
        if (!pace.losesChanges) await track(tell(change));
      } catch (error) {
        if ((error as Error).name !== 'ChangeNotLoggedError') diary.failedReads.push(`A change: ${error}`);
        logged = false;
      }
      const receipt = { at: trueNow(), ownChanges: ++ownChanges, logged };
      if (!isStopping) read(change.question);
      return receipt;
    },
    /** As text, which crosses from a page far faster than objects do. */
    diary(): string {
      const { hitsByTier, misses } = cache.stats();
      const text = JSON.stringify({ ...diary, counts: { ...hitsByTier, misses } });
      diary = blank();
      return text;
    },
    async stop(): Promise<void> {
      isStopping = true;
      clearInterval(timer);
      await Promise.allSettled(underWay);
    },
  };
}
