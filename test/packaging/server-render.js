// The browser's entry on a server. It must work, and let the process end although it is never closed.
import { createCache } from 'ragtier/browser';

const cache = createCache({ name: 'kb', feed: '/api/changes' });
console.log(await cache.getOrLoad('key', () => 'rendered'));
