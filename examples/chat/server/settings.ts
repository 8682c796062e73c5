import { realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

export const USAGE = `Usage: npm start -- [folder] [--dense]

  folder      Markdown files to search. Default: the Fastify documentation.
  --dense     Search by meaning, with an embedding model that is installed on first use.

  PORT        Where to serve the page. Default: 3000, or a free port if that is taken.
  REDIS_URL   Adds the Redis tier.
  STATE_DIR   Where the SQLite file and the page's edits go. Default: examples/chat/.ragtier.`;

const fastifyDocs = () => join(dirname(createRequire(import.meta.url).resolve('fastify')), 'docs');

export function readSettings() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { dense: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } },
  });
  if (positionals.length > 1) throw new Error(`Give one folder, not ${positionals.length}.\n\n${USAGE}`);

  // npm moves to the project's root, and leaves the user's own folder in INIT_CWD.
  const { INIT_CWD = '.', PORT, REDIS_URL, STATE_DIR } = process.env;
  const [given] = positionals;
  const folder = given === undefined ? fastifyDocs() : resolve(INIT_CWD, given);
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (!stats) throw new Error(`There is no folder ${folder}.`);
  if (!stats.isDirectory()) throw new Error(`${folder} is a file. Give the folder that holds it.`);
  if (PORT && !(/^\d+$/.test(PORT) && Number(PORT) < 65536)) {
    throw new Error(`PORT must be a number up to 65535, not "${PORT}".`);
  }

  return {
    ...values,
    folder: realpathSync(folder),
    isFastify: given === undefined,
    title: given === undefined ? 'Fastify docs' : basename(folder),
    port: PORT ? Number(PORT) : undefined,
    redis: REDIS_URL || (false as const),
    state: STATE_DIR ? resolve(INIT_CWD, STATE_DIR) : fileURLToPath(new URL('../.ragtier', import.meta.url)),
  };
}
