// A process with a cache on one SQLite file. It runs the commands that its parent sends.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCache } from '@ragtier/node';

const path = process.argv[2];
const cache = createCache({ name: 'kb', sqlite: { path, maxBytes: '8MB' }, indexLag: 0 });
const warnings = [];
console.warn = (...parts) => warnings.push(parts.join(' '));

const text = (key) => `${key} `.repeat(600);
const range = (length) => Array.from({ length }, (_, n) => n);

const commands = {
  read: (key, fallback) => cache.getOrLoad(key, () => fallback, { documents: ['doc'] }),
  change: () => cache.documents.updated('doc'),
  flush: () => cache.flush(),
  warnings: () => warnings,
  /** Fills, reads and logs changes without a pause. Gives the number of right answers. */
  async churn(prefix, rounds) {
    let right = 0;
    for (let round = 0; round < rounds; round++) {
      const keys = range(64).map((n) => `${prefix}-${round}-${n}`);
      const values = await Promise.all(keys.map((key) => cache.getOrLoad(key, () => text(key))));
      right += values.filter((value, n) => value === text(keys[n])).length;
      await cache.delete(keys[0]).catch(() => right--);
    }
    return right;
  },
  /** Fifty callers want one key. Each load leaves a character in a file. */
  stampede(loadTime) {
    const load = async () => {
      appendFileSync(`${path}.loads`, '.');
      return sleep(loadTime, 'loaded');
    };
    return Promise.all(range(50).map(() => cache.getOrLoad('hot', load)));
  },
  /** Root may write anywhere, so a test of permissions gives that up, once the modules are loaded. */
  async giveUpRoot() {
    const { default: Sqlite } = await import('better-sqlite3');
    new Sqlite(':memory:').close();
    if (process.getuid() === 0) process.setuid(65_534);
  },
};

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, value: await commands[command](...args) });
  } catch (error) {
    process.send({ id, error: `${error.code}: ${error.message}` });
  }
});
