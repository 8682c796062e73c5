import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyInstance } from 'fastify';
import { type Cache, changeFeed, toNodeHandler } from 'ragtier';
import type { About, Answer } from '../protocol.js';
import type { Corpus } from './corpus.js';
import type { Engine } from './engine.js';
import { MARKDOWN, MAX_BYTES } from './folder.js';

const USUAL_PORT = 3000;
const LOOPBACK = /^(localhost|127\.0\.0\.1)(:\d+)?$/;
const HEADERS = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  // The sql.js tier is WebAssembly in a worker that starts from a blob.
  'content-security-policy':
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; worker-src blob:; img-src data:; frame-ancestors 'none'",
};

const text = (maxLength: number) => ({ type: 'string', minLength: 1, maxLength });
const object = (properties: object, ...required: string[]) => ({ type: 'object', properties, required });
const isDocumentName = (id: string) => MARKDOWN.test(id) && !/(^|\/)[./]|[\\\p{Cc}]/u.test(id);

interface DocumentRoute {
  Querystring: { id: string; version?: string };
  Body: { text: string };
}

export function createApp(cache: Cache, engine: Engine, corpus: Corpus, about: About): FastifyInstance {
  const app = Fastify({ bodyLimit: 2 * MAX_BYTES, forceCloseConnections: true });

  // Any site can send a request to loopback. Origin gives it away, or Host does if it points its own name here.
  app.addHook('onRequest', async ({ headers: { host = '', origin } }, reply) => {
    reply.headers(HEADERS);
    if (!LOOPBACK.test(host) || (origin !== undefined && origin !== `http://${host}`)) {
      return reply.code(403).send({ message: 'Only the chat page may use this server.' });
    }
  });

  app.get<{ Querystring: { question: string } }>(
    '/api/search',
    { schema: { querystring: object({ question: text(500) }, 'question') } },
    async ({ query }): Promise<Answer> => {
      const { value, source } = await engine.search(query.question);
      return { passages: value, source };
    },
  );
  // Everyone here may read every document. With users, give `{ scope }` for the one who is signed in.
  app.get('/api/changes', toNodeHandler(changeFeed(cache, { authorize: () => true })));
  app.get('/api/about', () => about);
  app.get('/api/stats', () => cache.stats());
  app.get('/api/documents', () => corpus.list());

  const schema = { querystring: object({ id: text(1000), version: text(64) }, 'id') };
  app.get<DocumentRoute>('/api/document', { schema }, async ({ query: { id } }, reply) => {
    return corpus.documents.get(id) ?? reply.code(404).send({ message: `There is no document ${id}.` });
  });
  app.put<DocumentRoute>(
    '/api/document',
    { schema: { ...schema, body: object({ text: text(MAX_BYTES) }, 'text') } },
    async ({ query: { id, version }, body }, reply) => {
      if (!corpus.documents.has(id) && !isDocumentName(id)) {
        return reply.code(400).send({ message: 'Give a name such as notes.md or guides/setup.md.' });
      }
      await corpus.edit(id, version, body.text);
      return {};
    },
  );
  app.delete<DocumentRoute>('/api/document', { schema }, async ({ query: { id, version } }) => {
    await corpus.edit(id, version);
    return {};
  });
  app.delete<DocumentRoute>('/api/edit', { schema }, async ({ query: { id } }) => {
    await corpus.restore(id);
    return {};
  });
  return app;
}

/** Listens on loopback only, and gives the page's address. */
export async function listen(app: FastifyInstance, port: number | undefined): Promise<string> {
  try {
    await app.listen({ host: '127.0.0.1', port: port ?? USUAL_PORT });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    if (port !== undefined) throw new Error(`Port ${port} is taken. Choose another PORT, or leave it unset.`);
    await app.listen({ host: '127.0.0.1', port: 0 });
  }
  return `http://127.0.0.1:${(app.server.address() as AddressInfo).port}`;
}
