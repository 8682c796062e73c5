import type { Engine } from '../cache/engine.js';
import type { LoadContext, Loading, Question } from '../cache/request.js';
import type { Scope } from '../entry/scope.js';
import { checkEmbeddings, type Vector } from '../entry/vectors.js';
import { callback, checkOptions, countFrom, refuse } from '../support/options.js';
import { createRetriever, RETRIEVER_CHECKS, type Retriever, type RetrieverOptions } from './retriever.js';
import { checkSimilar, type SimilarOptions } from './similar/options.js';
import { SimilarQuestions, type SimilarStats } from './similar/questions.js';
import { checkHits, cutoffOf, documentsOf, type VectorHit, withoutVector } from './vector-hits.js';
import { DEFAULT_TOP_K, vectorVersion } from './vector-version.js';

export interface VectorSearchContext extends Omit<LoadContext, 'near'> {
  /** Whether each hit must come with its `vector`. True if `similar` is on. */
  readonly withVectors: boolean;
}

interface TopK {
  topK: number;
}
type CallParams<Params> = Omit<Params, 'topK'> & Partial<TopK>;
type Hits<Hit> = Omit<Hit, 'vector'>[];

export interface VectorRetrieverOptions<Params extends TopK, Hit extends VectorHit>
  extends Omit<RetrieverOptions<NoInfer<CallParams<Params>>, NoInfer<Hits<Hit>>>, 'documents'> {
  /** Gives one vector for each text. A `cache.embedder` fits. */
  embed(
    texts: string[],
    options: { signal: AbortSignal; scope?: Scope },
  ): readonly Vector[] | PromiseLike<readonly Vector[]>;
  /** Gives the `params.topK` nearest by cosine, nearest first. With `similar`, it is asked for more than the caller was. */
  search(
    vector: Float32Array,
    params: Params,
    context: VectorSearchContext,
  ): readonly Hit[] | PromiseLike<readonly Hit[]>;
  /** For calls whose params have no `topK`. Default: 10. */
  topK?: number;
  /** Answers a new question from a similar one's candidates. Approximate, and off by default. */
  similar?: SimilarOptions | boolean;
}

export interface VectorRetriever<Params, Hit> extends Retriever<CallParams<Params>, Hits<Hit>> {
  /** What this instance has learned about similar questions; `undefined` if they are off. */
  similarStats(): SimilarStats | undefined;
}

type Options = VectorRetrieverOptions<TopK, VectorHit>;

export function createVectorRetriever<Params extends TopK, Hit extends VectorHit>(
  engine: Engine,
  name: string,
  options: unknown,
): VectorRetriever<Params, Hit> {
  const { documents: _, ...retrieverChecks } = RETRIEVER_CHECKS;
  const checked = checkOptions(options, {
    embed: callback,
    search: callback,
    topK: countFrom(1),
    similar: checkSimilar,
    ...retrieverChecks,
  });
  const { embed: _embed, search: _search, topK: _topK, similar: _similar, ...common } = options as Options;
  const embed = callback<Options['embed']>(checked.embed, 'embed');
  const search = callback<Options['search']>(checked.search, 'search');
  const { topK: defaultTopK = DEFAULT_TOP_K, similar: wanted } = checked;
  const minOverlap = wanted && !wanted.shadow ? wanted.minOverlap : undefined;
  const version = vectorVersion(checked.version, defaultTopK, minOverlap);
  const similar = wanted ? SimilarQuestions.of(engine, [name, version], wanted) : undefined;

  function loaderFor(question: Question, params: Partial<TopK>): Loading {
    if (typeof params !== 'object' || params === null) refuse('The params', 'an object', params);
    const topK = countFrom(1)(params.topK ?? defaultTopK, 'params.topK');

    async function embedQuery({ signal, scope }: LoadContext): Promise<Float32Array> {
      const reply = await embed([question.query], scope === undefined ? { signal } : { signal, scope });
      return checkEmbeddings(reply, 1, 'embed')[0] as Float32Array;
    }

    async function find(vector: Float32Array, count: number, context: LoadContext) {
      const { signal, scope, setTtl } = context;
      const own = { signal, scope, setTtl, withVectors: similar !== undefined };
      const hits = checkHits(await search(vector.slice(), { ...params, topK: count }, own)).slice(0, count);
      const answer = hits.slice(0, topK).map(withoutVector);
      context.near(vector, cutoffOf(answer, topK));
      return { hits, answer };
    }

    if (similar) return similar.loaderFor(question, { params, topK, embedQuery, find });
    return { load: async (context) => (await find(await embedQuery(context), topK, context)).answer };
  }

  const retriever = createRetriever(engine, name, loaderFor, { ...common, version, documents: documentsOf });
  const similarStats = () => similar?.stats();
  return Object.assign(retriever, { similarStats }) as unknown as VectorRetriever<Params, Hit>;
}
