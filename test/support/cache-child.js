// A process with one cache from the built package. It runs the commands that cache-process.ts sends.
import { createCache } from '@ragtier/node';

const cache = createCache(JSON.parse(process.argv[2]));
cache.on('error', () => {});

/** Loads that wait for `release`. */
const held = [];

// The origin is whatever the caller says: `gives`, at once or on release, or an error.
const load = ({ gives, holds, fails }) =>
  new Promise((resolve, reject) => {
    if (fails) reject(new Error('The origin failed.'));
    else if (holds) held.push(() => resolve(gives));
    else resolve(gives);
  });

/** A hit such as `'D old text'` cites the document `D`. */
const search = (origin) =>
  cache.retriever('faq', () => load(origin), { documents: (hits) => hits.map((hit) => hit.split(' ')[0]) });

const commands = {
  lookup: (query, origin, options) => search(origin).lookup(query, {}, options),
  crowd: (callers, query, origin) =>
    Promise.all(Array.from({ length: callers }, () => search(origin)(query))),
  peek: (query) => search().peek(query),
  delete: (query) => search().delete(query),
  held: () => held.length,
  release() {
    for (const end of held.splice(0)) end();
  },
  ...cache.documents,
  expireAll: cache.expireAll,
  clear: cache.clear,
  stats: cache.stats,
  flush: cache.flush,
  close: cache.close,
};

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, value: await commands[command](...args) });
  } catch (error) {
    process.send({ id, error: `${error.name}: ${error.message}` });
  }
});
