// An application's page, which the check drives through `globalThis.app`.
import { createCache } from 'ragtier';

const fail = ({ error }) => reportError(error);
const cache = createCache({ name: 'kb', indexLag: 0 });
cache.on('error', fail);
const search = cache.retriever('faq', (query) => [{ docId: 'a', text: query }], {
  documents: (hits) => hits.map((hit) => hit.docId),
});

globalThis.app = {
  cache,
  search,
  async read() {
    const { value, source } = await search.lookup('refunds');
    await cache.flush();
    return value[0].text === 'refunds' ? source : 'a wrong value';
  },
  /** The page holds 2 MB for a worker that is starting, so only the worker itself can give this value back. */
  async readFromWorker() {
    const alone = createCache({ name: 'worker', memory: false, indexedDB: false });
    alone.on('error', fail);
    const large = alone.retriever('large', () => 'x'.repeat(3_000_000));
    for (let tries = 0; tries < 200; tries++) {
      const { value, source } = await large.lookup('q');
      if (source !== 'origin') return value.length === 3_000_000 ? source : 'a wrong value';
      await new Promise((resolve) => setTimeout(resolve, 250));
    }
    return 'no answer';
  },
};
