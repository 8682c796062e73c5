import { type BrowserCacheOptions, createCache } from 'ragtier';

export const options: BrowserCacheOptions = { name: 'kb', sqlJs: { maxBytes: '8MB' }, feed: '/changes' };
export const length: number = await createCache(options).getOrLoad('key', () => 1);
// @ts-expect-error: Node's types ignore this option, and would accept it
createCache({ name: 'kb', indexedDB: { maxBites: 1 } });
