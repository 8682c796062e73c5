import { ArgumentError, type Duration } from '@ragtier/core';
import { type Check, checkOptions, fraction, positiveDuration, refuse } from '@ragtier/core/backend';

/** An ioredis `Redis` or `Cluster`, told by its shape so that versions 5 and 6 both fit. */
export interface RedisClient {
  readonly isCluster: boolean;
  readonly options: { readonly keyPrefix?: string | undefined };
  duplicate(): unknown;
}

export interface RedisOptions {
  /** A URL, or a client whose settings the cache copies for connections of its own. */
  connection: string | RedisClient;
  /** How long Redis may stay silent before a read goes on without it. Default: 160 ms. */
  timeout?: Duration;
  /** The share of its `ttl` that a new result spends in Redis unless it is hit. Default: 0.1. */
  probation?: number;
  /** Longest Redis keeps a copy. */
  maxAge?: Duration;
}

export interface RedisSettings {
  readonly connection: string | RedisClient;
  readonly timeout: number;
  readonly probation: number;
  readonly maxAge?: number;
}

export const DEFAULT_PROBATION = 0.1;
const DEFAULTS = { timeout: 160, probation: DEFAULT_PROBATION };
const CONNECTION = "a URL such as 'redis://localhost:6379', or an ioredis Redis or Cluster";

function isClient(value: unknown): value is RedisClient {
  const client = value as Partial<RedisClient> | null | undefined;
  return typeof client?.duplicate === 'function' && typeof client.isCluster === 'boolean';
}

function isUrl(text: string): boolean {
  // The second pattern finds a stray %, which ioredis could not decode.
  return /^rediss?:\/\/[^/]/.test(text) && URL.canParse(text) && !/%(?![\da-f]{2})/i.test(text);
}

const connection: Check<string | RedisClient> = (value, name) => {
  if (typeof value === 'string') {
    if (isUrl(value) || /^\/[^/]/.test(value)) return value;
    // The text may hold a password, so it is not repeated.
    throw new ArgumentError(
      `${name} must be a redis:// or rediss:// URL, with its password percent-encoded, or the path of a socket.`,
    );
  }
  if (!isClient(value)) return refuse(name, CONNECTION, value);
  if (value.isCluster && /^[^{]*\{\}/.test(value.options.keyPrefix ?? '')) {
    throw new ArgumentError(`${name} has a keyPrefix with {}, which turns hash tags off. Remove the braces.`);
  }
  return value;
};

const checks = { connection, timeout: positiveDuration, probation: fraction, maxAge: positiveDuration };

export const redisOption: Check<RedisSettings | false> = (value, name) => {
  if (value === false) return false;
  if (value === undefined || value === '') {
    throw new ArgumentError(
      `${name} is ${value === '' ? 'empty' : 'undefined'}, which would cut this process off from the others. ` +
        `Give ${CONNECTION}, or false to run without Redis: process.env.REDIS_URL || false.`,
    );
  }
  if (typeof value === 'string' || isClient(value))
    return { ...DEFAULTS, connection: connection(value, name) };
  if (typeof value !== 'object' || value === null || !('connection' in value)) {
    return refuse(name, `false, ${CONNECTION}, or { connection } with one of those`, value);
  }
  return {
    ...DEFAULTS,
    ...checkOptions(value, checks, name),
    connection: connection(value.connection, `${name}.connection`),
  };
};
