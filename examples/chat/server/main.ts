import { once } from 'node:events';
import { join } from 'node:path';
import { createCache } from 'ragtier';
import { servePage } from './bundle.js';
import { Corpus } from './corpus.js';
import { Folder, hash } from './folder.js';
import { createApp, listen } from './http.js';
import { keywordEngine } from './keyword.js';
import { Overlay } from './overlay.js';
import { FASTIFY_QUESTIONS, questionsAbout } from './questions.js';
import { readSettings, USAGE } from './settings.js';
import { demonstrate, say, warn } from './terminal.js';

async function main(): Promise<void> {
  const { folder, isFastify, title, dense, help, port, redis, state } = readSettings();
  if (help) return say(USAGE);

  // One cache for each folder and engine, so that none can give another's answers.
  const cacheName = `${dense ? 'dense' : 'keyword'}-${hash(folder)}`;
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

  const stopping = new AbortController();
  const stop = async () => {
    stopping.abort();
    // Writes to SQLite happen behind the caller, and closing waits for them.
    await cache.close();
    process.exit();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) void once(process, signal).then(stop);

  const engine = keywordEngine(cache);
  const overlay = new Overlay(join(state, `edits-v1-${hash(folder)}.json`));
  const corpus = new Corpus(new Folder(folder, warn), overlay, engine, cache);
  await corpus.sync();
  if (corpus.list().length === 0) throw new Error(`Found no Markdown files (*.md) to search in ${folder}.`);
  say(`Searching ${corpus.documents.size} documents in ${folder} with ${engine.name}.`);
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
  warn(error);
  process.exit(1);
});
