// Run with: npx vite examples/minimal-browser
import MiniSearch from 'minisearch';
import { createCache } from 'ragtier';

// With no `feed` from a server, only `ttl` bounds how long an edit to faq.json goes unseen.
const cache = createCache({ name: 'minimal', ttl: '1m' });

const search = cache.retriever(
  'faq',
  async (query, _params, { signal }) => {
    // In an application, this is a call to your search endpoint.
    const index = new MiniSearch({ fields: ['text'], storeFields: ['text'] });
    index.addAll(await (await fetch('/faq.json', { signal })).json());
    return index.search(query).slice(0, 3);
  },
  { documents: (hits) => hits.map((hit) => hit.id) },
);

const input = document.querySelector('input') as HTMLInputElement;
const output = document.querySelector('output') as HTMLOutputElement;

// The source is `origin` at first, then `memory`, and `indexedDB` after a reload.
document.addEventListener('submit', async (event) => {
  event.preventDefault();
  const { value, source } = await search.lookup(input.value);
  output.value = `${source}: ${value[0]?.text ?? 'No match.'}`;
});
