import { randomId } from '@ragtier/core/backend';
import { manualClock } from '@ragtier/core/testing';
import { openDB } from 'idb';
import { expect, it, onTestFinished } from 'vitest';
import { IndexedDbLog } from '../src/indexed-db/change-log.js';
import { Database } from '../src/indexed-db/database.js';
import { IndexedDbTier } from '../src/indexed-db/tier.js';

/** A database as version 1 wrote it, and as users' browsers hold it. Never edit it to suit the code. */
async function writeVersion1(name: string) {
  const database = await openDB(name, 1, {
    upgrade(empty) {
      const pages = empty.createObjectStore('pages', { keyPath: 'id' });
      for (const field of ['turn', 'soonest']) pages.createIndex(field, field);
      const numbers = new Float64Array([171, Infinity, 9, 1, 0, 1, 65_543, 161, Infinity, 9, 2, 1, 0]);
      pages.put({ id: 1, turn: 1, soonest: Infinity, keys: 'a b', numbers });
      empty.createObjectStore('digests', { keyPath: 'id' }).put({ id: 1, tags: new Uint16Array([7]) });
      const entries = empty.createObjectStore('entries');
      entries.put({ bytes: new Uint8Array([1, 2, 3]).buffer, keepUntil: Infinity, page: 1 }, 'a');
      entries.put({ bytes: new Uint8Array([4]).buffer, keepUntil: Infinity, page: 1 }, 'b');
      const notes = empty.createObjectStore('notes');
      notes.put({ entries: 2, bytes: 332, openPage: 1, counter: 1 }, 'totals');
      notes.put({ epoch: 9, position: 2 }, 'erasedThrough');
      const changes = empty.createObjectStore('changes');
      changes.put({ epoch: 9, position: 3, after: 1, bytes: 2 }, 0);
      changes.put({ after: 1, records: ['x', 'y'] }, 3);
    },
  });
  database.close();
}

it('goes on with a database of version 1', async () => {
  const name = `test-${randomId()}`;
  await writeVersion1(`ragtier:${name}`);
  const database = new Database(name);
  const tier = new IndexedDbTier(database, { maxBytes: 2 ** 20, clock: manualClock() });
  onTestFinished(() => tier.close());

  const page = await new IndexedDbLog(database).read({ epoch: 0, position: 0 });
  expect(page).toEqual({ head: { epoch: 9, position: 3 }, after: 1, records: ['x', 'y'] });
  expect(await tier.erasedThrough()).toEqual({ epoch: 9, position: 2 });
  await tier.erase({ by: 'tag', tags: [65_543], before: page.head });
  expect(await tier.get(['a', 'b'])).toEqual([undefined, new Uint8Array([4])]);
  expect(await tier.usage()).toEqual({ entries: 1, bytes: 161 });
});
