import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import type { Writable } from 'node:stream';
import type { ChangeFeed } from '@ragtier/core';
import { callback, ignore } from '@ragtier/core/backend';

type RawRequest = IncomingMessage | Http2ServerRequest;
type RawResponse = ServerResponse | Http2ServerResponse;
type AnyRequest = RawRequest | { readonly raw: RawRequest };

interface FastifyReply {
  readonly raw: RawResponse;
  hijack(): unknown;
  getHeaders(): Record<string, OutgoingHttpHeaders[string]>;
}

/** Never rejects. */
export type NodeHandler<Context = unknown> = (
  request: Context & AnyRequest,
  response: RawResponse | FastifyReply,
) => Promise<void>;

/** How long a peer has to take the last bytes of a stream that has ended. */
const LINGER_MS = 5000;

/** Mounts a change feed on `node:http`, `node:http2`, Express or Fastify. `authorize` also gets their request. */
export function toNodeHandler<Context>(feed: ChangeFeed<Context>): NodeHandler<Context> {
  callback(feed, 'feed');
  return async (request, reply) => {
    const response = 'hijack' in reply ? takeOver(reply) : reply;
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    let standard: Request;
    try {
      standard = toRequest(rawOf(request));
    } catch {
      response.statusCode = 400;
      response.end();
      return;
    }
    try {
      await send(await feed(standard, request), response, gone.signal);
    } catch {
      response.destroy();
    }
  };
}

const rawOf = (request: AnyRequest): RawRequest => ('httpVersion' in request ? request : request.raw);

/** Keeps the headers that hooks have set, such as those for CORS. */
function takeOver(reply: FastifyReply): RawResponse {
  reply.hijack();
  for (const [name, value] of Object.entries(reply.getHeaders())) {
    if (value !== undefined) reply.raw.setHeader(name, value);
  }
  return reply.raw;
}

function toRequest(request: RawRequest & { originalUrl?: string }): Request {
  const headers = new Headers();
  for (const [name, values = []] of Object.entries(request.headers)) {
    // HTTP/2's pseudo-headers are not valid names.
    if (!name.startsWith(':')) for (const value of [values].flat()) headers.append(name, value);
  }
  const scheme = 'encrypted' in request.socket ? 'https' : 'http';
  const { origin } = new URL(
    `${scheme}://${request.headers[':authority'] ?? request.headers.host ?? 'localhost'}`,
  );
  // A router may have cut its own prefix off `url`.
  const path = request.originalUrl ?? request.url ?? '/';
  return new Request(path.startsWith('/') ? origin + path : path, { method: request.method, headers });
}

async function send({ status, headers, body }: Response, response: RawResponse, gone: AbortSignal) {
  const reader = body?.getReader();
  const cancel = () => void reader?.cancel().catch(ignore);
  const out: Writable = response;
  // The peer may have left while a middleware or `authorize` was at work.
  if (gone.aborted || out.destroyed) return cancel();
  gone.addEventListener('abort', cancel);
  const linger = () => {
    if (gone.aborted) return;
    const timer = setTimeout(() => out.destroy(), LINGER_MS).unref();
    gone.addEventListener('abort', () => clearTimeout(timer));
  };
  reader?.closed.then(linger, () => out.destroy());

  response.statusCode = status;
  for (const [name, value] of headers) response.setHeader(name, value);
  let resume = ignore;
  // One listener for good: compression middleware redirects `on`, but not `off`.
  out.on('drain', () => resume()).on('close', () => resume());
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    if (out.write(chunk.value) || gone.aborted) continue;
    await new Promise<void>((resolve) => {
      resume = resolve;
    });
  }
  out.end();
}
