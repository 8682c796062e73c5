import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { connect, createServer as createHttp2Server } from 'node:http2';
import { Readable } from 'node:stream';
import { fingerprint } from '@ragtier/core/backend';
import { manualClock } from '@ragtier/core/testing';
import { toNodeHandler } from '@ragtier/node';
import compression from 'compression';
import express from 'express';
import fastify from 'fastify';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { feedServer, listen } from '../support/feed-server.js';

const PATIENT = { timeout: 10_000 };
const PATH = '/api/feed?ragtier-beat=10000';

async function portOf(server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return server.address().port;
}

const overHttp1 = (port: number, init) => fetch(`http://127.0.0.1:${port}${PATH}`, init);

async function overHttp2(port: number, { headers, signal, method = 'GET' }) {
  const session = connect(`http://127.0.0.1:${port}`);
  onTestFinished(() => session.destroy());
  const stream = session.request({ ':path': PATH, ':method': method, ...headers }, { signal }).end();
  const [answer] = await once(stream, 'response');
  const plain = Object.entries(answer).filter(([name]) => !name.startsWith(':'));
  return new Response(Readable.toWeb(stream), { status: answer[':status'], headers: plain });
}

/** What an application's own middleware does. */
function signIn(request, setHeader) {
  request.tenant = request.headers['x-tenant'];
  setHeader('x-app', 'kept');
}

const plainServer = (create) => (handler) =>
  create((request, response) => {
    signIn(request, response.setHeader.bind(response));
    void handler(request, response);
  });

const fastifyServer = (options) => async (handler) => {
  const app = fastify(options);
  app.addHook('onRequest', async (request, reply) => signIn(request, reply.header.bind(reply)));
  await app.all('/api/feed', handler).ready();
  return app.server;
};

function expressServer(handler) {
  const app = express().use(compression(), (request, response, next) => {
    signIn(request, response.set.bind(response));
    next();
  });
  return createServer(app.use('/api', express.Router().all('/feed', handler)));
}

describe.each([
  ['node:http', plainServer(createServer), overHttp1],
  ['node:http2', plainServer(createHttp2Server), overHttp2],
  ['Express with compression', expressServer, overHttp1],
  ['Fastify', fastifyServer({}), overHttp1],
  ['Fastify on HTTP/2', fastifyServer({ http2: true }), overHttp2],
])('the feed on %s', (_, serve, ask) => {
  const headers = { 'x-tenant': 'acme', 'accept-encoding': 'gzip' };

  async function mount(before = async (_own) => {}) {
    const authorize = vi.fn(async (_request, own) => {
      await before(own);
      return own.tenant && { scope: own.tenant };
    });
    const { cache, feed } = feedServer({}, { authorize });
    onTestFinished(() => cache.close());
    const handler = vi.fn(toNodeHandler(feed));
    return { cache, authorize, handler, port: await portOf(await serve(handler)) };
  }

  it('streams each change at once, and ends with the cache', async () => {
    const { cache, authorize, port } = await mount();
    const response = await ask(port, { headers });
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'x-app': 'kept',
      'x-accel-buffering': 'no',
    });
    const [[request]] = authorize.mock.calls;
    expect([request.url, request.headers.get('x-tenant')]).toEqual([
      `http://127.0.0.1:${port}${PATH}`,
      'acme',
    ]);

    const heard = listen(response);
    await cache.documents.updated('doc');
    await vi.waitFor(
      () => expect(heard.changes().at(-1)).toEqual(['updated', [fingerprint('doc')]]),
      PATIENT,
    );
    // More than a socket takes at once.
    await cache.documents.added(Array.from({ length: 100_000 }, (_, i) => i));
    await vi.waitFor(() => expect(heard.changes()).toHaveLength(22), PATIENT);
    await cache.close();
    expect(await heard.ended).toBe('cleanly');
  });

  it('refuses strangers and other methods', async () => {
    const { port } = await mount();
    expect((await ask(port, {})).status).toBe(403);
    expect((await ask(port, { headers, method: 'DELETE' })).status).toBe(405);
  });

  it('lets go of a subscriber that leaves', async () => {
    const { handler, port } = await mount();
    const leave = new AbortController();
    listen(await ask(port, { headers, signal: leave.signal }));
    leave.abort();
    await vi.waitFor(() => expect(handler).toHaveResolved(), PATIENT);
  });

  it('lets go of one that leaves while it is being authorized', async () => {
    const leave = new AbortController();
    const { handler, port } = await mount((own) => {
      leave.abort();
      return new Promise((resolve) => (own.raw ?? own).once('close', resolve));
    });
    await expect(ask(port, { headers, signal: leave.signal })).rejects.toThrow();
    await vi.waitFor(() => expect(handler).toHaveResolved(), PATIENT);
  });
});

it('holds little for a peer that has stopped reading, and hangs up on it in the end', async () => {
  const clock = manualClock();
  const server = feedServer({ clock });
  onTestFinished(() => server.cache.close());
  const port = await portOf(createServer(server.handle));
  const [peer] = await once(get(`http://127.0.0.1:${port}${PATH}`), 'response');
  peer.on('error', () => {});
  const [stream] = server.streams;
  // 13 MB, which is more than the kernel buffers.
  const ids = Array.from({ length: 100_000 }, (_, i) => i);
  for (let round = 0; round < 8; round++) await server.cache.documents.added(ids);
  await vi.waitFor(() => expect(stream.writableNeedDrain).toBe(true), PATIENT);
  expect(stream.writableLength).toBeLessThan(500_000);
  clock.advance('5m');
  await vi.waitFor(() => expect(server.streams.size).toBe(0), PATIENT);
});
