// One run of an application. Prints where each of its reads was answered from.
import { createCache } from 'ragtier';

const redis = process.env.APP_REDIS_URL;
const cache = createCache({ name: 'kb', indexLag: 0, ...(redis && { redis }) });
cache.on('error', ({ error }) => {
  console.error(error);
  process.exitCode = 1;
});
const search = cache.retriever('faq', (query) => [{ docId: 'a', text: query }], {
  documents: (hits) => hits.map((hit) => hit.docId),
});

const sources = [];
for (const step of process.argv.slice(2)) {
  if (step === 'update') await cache.documents.updated('a');
  else {
    const { value, source } = await search.lookup('refunds');
    sources.push(value[0].text === 'refunds' ? source : 'a wrong value');
  }
}
await cache.close();
console.log(sources.join(' '));
