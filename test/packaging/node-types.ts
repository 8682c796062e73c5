import { createCache, type NodeCacheOptions } from 'ragtier';

const options: NodeCacheOptions = { name: 'kb', sqlite: { maxBytes: '1GB' } };
const search = createCache(options).retriever('faq', (query, { topK }: { topK: number }) => [
  query,
  `${topK}`,
]);
export const hits: string[] = await search('q', { topK: 5 });
// @ts-expect-error: types that failed to resolve would accept this
await search('q', { topK: '5' });
