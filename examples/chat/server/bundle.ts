import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FastifyInstance } from 'fastify';
import type { Rolldown } from 'vite';

const TYPES: Record<string, string> = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };

/** Bundles the page in memory and serves that, so no request can name a file on disk. */
export async function servePage(app: FastifyInstance): Promise<void> {
  const { build } = await import('vite');
  const { output } = (await build({
    root: fileURLToPath(new URL('../page', import.meta.url)),
    configFile: false,
    logLevel: 'error',
    build: { write: false, target: 'es2023' },
  })) as Rolldown.RolldownOutput;
  for (const file of output) {
    const body = file.type === 'chunk' ? file.code : file.source;
    const type = `${TYPES[extname(file.fileName)]}; charset=utf-8`;
    app.get(`/${file.fileName.replace('index.html', '')}`, (_, reply) => reply.type(type).send(body));
  }
}
