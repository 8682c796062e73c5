// Erasure wipes the file from a worker thread, which closing then ends: both lean on the native binding.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createCache } from 'ragtier';

const cache = createCache({ name: 'erasure', indexLag: 0 });
cache.on('error', ({ error }) => {
  console.error(error);
  process.exitCode = 1;
});
// In another process, since reading the files here would drop SQLite's locks.
const isOnDisk = () => execFileSync('sh', ['-c', 'cat .ragtier/erasure.*']).includes('a secret text');

await cache.getOrLoad('key', () => 'a secret text', { documents: ['a'] });
await cache.flush();
assert(isOnDisk());
await cache.documents.removed('a');
await cache.flush();
assert(!isOnDisk());
await cache.close();
