// Run with: npx tsx examples/minimal-node.ts
import MiniSearch from 'minisearch';
import { createCache } from 'ragtier';

const index = new MiniSearch({ fields: ['text'], storeFields: ['text'] });
const cache = createCache({ name: 'minimal', indexLag: 0 });

const search = cache.retriever('faq', (query) => index.search(query).slice(0, 3), {
  documents: (hits) => hits.map((hit) => hit.id),
});

async function save(id: string, text: string) {
  if (index.has(id)) index.discard(id);
  index.add({ id, text });
  await cache.documents.updated(id); // After the index has the change.
}

async function ask(question: string) {
  const { value, source } = await search.lookup(question); // Or `search(question)`, for the value alone.
  console.log(`${source}: ${value[0]?.text}`);
}

await save('shipping', 'Shipping is free.');
await save('refunds', 'Refunds take 14 days.');
await ask('How long do refunds take?'); // origin: Refunds take 14 days.
await ask('How long do refunds take?'); // memory: Refunds take 14 days.
await save('refunds', 'Refunds take 3 days.');
await ask('How long do refunds take?'); // origin: Refunds take 3 days.
await cache.close();
