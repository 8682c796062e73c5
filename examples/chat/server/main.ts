import { join } from 'node:path';
import { createCache } from 'ragtier';
import { servePage } from './bundle.js';
import { Corpus } from './corpus.js';
import { denseEngine } from './dense.js';
import { Folder, hash } from './folder.js';
import { createApp, listen } from './http.js';
import { keywordEngine } from './keyword.js';
import { installModel } from './model.js';
import { Overlay } from './overlay.js';
import { FASTIFY_QUESTIONS, questionsAbout } from './questions.js';
import { readSettings, USAGE } from './settings.js';
import { demonstrate, say, warn } from './terminal.js';

/** Raise it when you change how passages are cut or ranked: the cache outlives the code. */
const VERSION = 1;

const stopping = new AbortController();

async function main(): Promise<void> {
  const { folder, isFastify, title, dense, help, port, redis, state } = readSettings();
  if (help) return say(USAGE);
  if (dense) installModel();

  // One cache for each folder and engine, so that none can give another's answers.
  const cacheName = `${dense ? 'dense' : 'keyword'}-v${VERSION}-${hash(folder)}`;
  const cache = createCache({
    name: cacheName,
    redis,
    sqlite: { path: join(state, `${cacheName}.sqlite`) },
    ttl: '7d',
    // The index is in this process, so it has a change before the cache hears of it.
    indexLag: 0,
    // Browsers distrust an answer for as long as the server might lag, so let it never lag.
    maxChangeLag: 0,
  });
  cache.on('error', ({ source, error }) => warn(`Trouble with ${source}: ${(error as Error).message}`));

  const stop = async () => {
    // Ctrl-C comes twice: from the terminal, and again from npm.
    if (stopping.signal.aborted) return;
    stopping.abort();
    // Writes to SQLite happen behind the caller, and closing waits for them.
    await cache.close();
    process.exit();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);

  const engine = dense ? denseEngine(cache) : keywordEngine(cache);
  const overlay = new Overlay(join(state, `edits-v1-${hash(folder)}.json`));
  const corpus = new Corpus(new Folder(folder, warn), overlay, engine, cache);
  await corpus.sync();
  if (corpus.list().length === 0) throw new Error(`Found no Markdown files (*.md) to search in ${folder}.`);
  say(`Searching ${folder} with ${engine.name}. Documents: ${corpus.documents.size}.`);
  say(`Tiers: ${Object.keys(cache.stats().tiers).join(' → ')} → origin`);

  const questions = isFastify ? FASTIFY_QUESTIONS : questionsAbout(corpus.documents);
  await demonstrate(engine, questions);

  const app = createApp(cache, engine, corpus, { cacheName, title, engine: engine.name, questions });
  await servePage(app);
  say(`\nChat page: ${await listen(app, port)}`);
  say(`Stop with Ctrl-C. Start again, and the first answers come from ${redis ? 'Redis' : 'SQLite'}.`);
  await corpus.watch(stopping.signal, warn);
}

await main().catch((error) => {
  if (stopping.signal.aborted) return;
  warn(error);
  process.exit(1);
});
