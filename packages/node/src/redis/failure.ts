import { messageOf } from '@ragtier/core/backend';
import { addressOf, type Client, isCluster } from './client.js';

/** Where ioredis and Node put the real cause: of an aborted transaction, a Cluster, a host with two addresses. */
interface Wrapper {
  readonly previousErrors?: readonly unknown[];
  readonly lastNodeError?: unknown;
  readonly errors?: readonly unknown[];
}

function causeOf(error: unknown): string {
  const wrapper = error as Wrapper | undefined;
  const inner = wrapper?.previousErrors?.[0] ?? wrapper?.lastNodeError ?? wrapper?.errors?.[0];
  // ioredis 5 lists an error among its own causes.
  return inner && inner !== error ? causeOf(inner) : messageOf(error);
}

/** An error that is safe to log. Those of ioredis carry their command's arguments: a password, or cached text. */
export function failure(client: Client | undefined, error: unknown): Error {
  if (!client) return new Error(`Redis: ${causeOf(error)}`);
  const [server, password] = isCluster(client)
    ? ['Cluster', client.options.redisOptions?.password]
    : [`at ${addressOf(client)}`, client.options.password];
  // A server that does not know a command repeats its arguments.
  const [cause = ''] = causeOf(error).split(', with args beginning with');
  return new Error(`Redis ${server}: ${password ? cause.replaceAll(password, '***') : cause}`);
}

/** Whether Redis answered with this error code. */
export const isRefusal = (error: unknown, code: 'OOM' | 'READONLY' | 'WRONGTYPE'): boolean =>
  causeOf(error).includes(`${code} `);

/** Reads a key of the wrong type as `fallback`. */
export const unlessForeign = <T>(reply: Promise<T>, fallback: T): Promise<T> =>
  reply.catch((error) => (isRefusal(error, 'WRONGTYPE') ? fallback : Promise.reject(error)));
