import { createHash } from 'node:crypto';
import { type Cache, type CacheOptions, type LoadContext, promoteAfter } from '@ragtier/core';
import { buildCache, type Platform, portablePlatform } from '@ragtier/core/backend';
import type { Link } from './network.ts';
import type { Actor, Answer, Instant } from './oracle.ts';
import { type Question, SCOPES, type Settings } from './scenario.ts';

export type Loader = (context: LoadContext) => Promise<Answer>;

export interface Outcome {
  readonly value: Answer | undefined;
  readonly stale?: boolean;
  readonly source?: string;
}

export const scopeOption = (scope: readonly string[]) => (scope.length > 0 ? { scope: [...scope] } : {});

/** One cache, and its calls by kind of question. */
export class Instance implements Actor {
  readonly cache: Cache;
  isLive = true;

  constructor(
    readonly settings: Settings,
    readonly opened: Instant,
    readonly link: Link,
    stores: Partial<CacheOptions>,
    nextTurn: Platform['nextTurn'],
  ) {
    const { memoryEntries, hitsToPromote, concurrency, locks, ...options } = settings;
    const sha256 = (text: string) => createHash('sha256').update(text).digest('base64url');
    // This is core's `createCache`, but that the simulation decides when a turn of the event loop ends.
    this.cache = buildCache(
      {
        name: 'kb',
        memory: memoryEntries > 0 && { maxEntries: memoryEntries },
        origin: { concurrency, queue: 3, timeout: 8000 },
        isEmpty: (answer) => (answer as Answer).hits.length === 0,
        ...(hitsToPromote > 1 && { placement: promoteAfter(hitsToPromote) }),
        ...options,
        ...stores,
      },
      {
        platform: { ...portablePlatform, sha256, nextTurn },
        memoryBytes: 2 ** 20,
        options: {},
        open: () => ({ tiers: [] }),
      },
    );
    this.cache.on('error', () => {});
  }

  async read(question: Question, load: Loader, signal: AbortSignal): Promise<Outcome> {
    const [key, options] = argumentsFor(question);
    if (question.kind !== 'plain')
      return this.#search(question, load).lookup(key, {}, { ...options, signal });
    return { value: await this.cache.getOrLoad(key, load, { ...options, signal }) };
  }

  async peek(question: Question): Promise<Outcome> {
    const [key, options] = argumentsFor(question);
    if (question.kind === 'plain') return { value: await this.cache.get<Answer>(key, options), stale: false };
    return (await this.#search(question).peek(key, {}, options)) ?? { value: undefined };
  }

  set(question: Question, answer: Answer): Promise<void> {
    const [key, options] = argumentsFor(question);
    return this.cache.set(key, answer, options);
  }

  delete(question: Question): Promise<void> {
    const [key, options] = argumentsFor(question);
    return question.kind === 'plain'
      ? this.cache.delete(key, options)
      : this.#search(question).delete(key, {}, options);
  }

  #search({ kind }: Question, load?: Loader) {
    return this.cache.retriever(
      kind,
      (_query, _params: object, context) => (load as Loader)(context),
      kind === 'vector' ? { documents: ({ hits }) => hits.map(({ id }) => id) } : {},
    );
  }
}

function argumentsFor({ kind, topic, scope }: Question) {
  const options = { ...scopeOption(SCOPES[scope]), ...(kind === 'plain' && { documents: [topic] }) };
  return [`topic ${topic}`, options] as const;
}
