import type { EmbeddingModelMiddleware } from 'ai';
import { type Cache, engineOf } from './create-cache.js';
import { writeParams } from './entry/key-text.js';
import { digest } from './entry/keys.js';
import { toNumbers } from './entry/vectors.js';
import type { EmbedderOptions, EmbedOptions } from './retrieval/embedder.js';

export interface EmbeddingMiddlewareOptions extends Omit<EmbedderOptions, 'batchSize' | 'signal'> {
  /** For `stats()`, events and origin limits. Default: `'embeddings'`. */
  name?: string;
}

type Call = Parameters<NonNullable<EmbeddingModelMiddleware['wrapEmbed']>>[0];
type Reply = Awaited<ReturnType<Call['doEmbed']>>;

/**
 * For `wrapEmbeddingModel`: only texts that are not cached reach the model, and only they count as usage.
 * A call's `providerOptions.ragtier` holds its own entry options, such as `scope`.
 */
export function embeddingMiddleware(
  cache: Cache,
  { name = 'embeddings', ...options }: EmbeddingMiddlewareOptions = {},
): EmbeddingModelMiddleware {
  const { platform } = engineOf(cache);
  // Made only so that a wrong option throws now.
  cache.embedder(name, () => [], options);

  async function wrapEmbed({ model, params }: Call): Promise<Reply> {
    // The rest is keyed whatever it holds, which takes in `dimensions` and what later versions may add.
    const { values, abortSignal, headers, providerOptions: given, ...rest } = params;
    const { ragtier: callOptions, ...providerOptions } = given ?? {};
    const forwarded = given ? { ...params, providerOptions } : params;
    if (hasOptionsByPosition(providerOptions, values.length)) return model.doEmbed(forwarded);

    const identity = writeParams([model.provider, model.modelId, providerOptions, rest, options.version]);
    const replies: Reply[] = [];
    // One embedder for each call, so that no request carries another caller's texts, headers or usage.
    const embed = cache.embedder(
      name,
      async (texts, { signal }) => {
        const reply = await model.doEmbed({ ...forwarded, values: texts, abortSignal: signal });
        replies.push(reply);
        return reply.embeddings;
      },
      // The SDK has already split the values to fit the model.
      { ...options, version: digest(platform, identity), batchSize: Math.max(1, values.length) },
    );
    const vectors = await embed(values, { ...(callOptions as EmbedOptions), signal: abortSignal });
    return {
      ...replies.at(-1),
      embeddings: vectors.map(toNumbers),
      usage: usageOf(replies),
      warnings: replies.flatMap((reply) => reply.warnings ?? []),
    };
  }

  return { specificationVersion: 'v3', wrapEmbed } as EmbeddingModelMiddleware;
}

/** A list with an item for each value, such as an image for each text, would not line up with the misses. */
const hasOptionsByPosition = (providerOptions: Record<string, object>, count: number) =>
  Object.values(providerOptions).some((options) =>
    Object.values(options ?? {}).some((option) => Array.isArray(option) && option.length === count),
  );

/** Unknown, rather than 0, if the model was called and did not say. */
const usageOf = (replies: readonly Reply[]): Reply['usage'] =>
  replies.every((reply) => reply.usage)
    ? { tokens: replies.reduce((sum, reply) => sum + (reply.usage?.tokens ?? 0), 0) }
    : undefined;
