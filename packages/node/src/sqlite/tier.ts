import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { ClosedError, type Tier } from '@ragtier/core';
import { type BackendContext, SqlStore, splitIntoSteps } from '@ragtier/core/backend';
import type { Connection } from './connection.js';
import { PATIENCE, type SqliteFile } from './file.js';
import { logBytes } from './log-table.js';

/** Soon, so that short-lived processes sweep too. */
const FIRST_UPKEEP = 1000;
const UPKEEP_INTERVAL = 10_000;
const KEYS_AT_ONCE = 16;
/** How long one batch of reads may keep the event loop, in ms. */
const TIME_SLICE = 4;

export function sqliteTier(
  file: SqliteFile,
  { maxBytes, maxAge }: { readonly maxBytes: number; readonly maxAge?: number },
  { clock, report }: BackendContext,
): Tier {
  const stores = new WeakMap<Connection, SqlStore>();
  let cancelUpkeep: (() => void) | undefined;
  let isClosed = false;

  function storeOn(connection: Connection): SqlStore {
    let store = stores.get(connection);
    if (!store) {
      const { sql } = connection;
      store = new SqlStore(sql, { maxBytes, wipe: true, otherBytes: () => logBytes(sql) });
      stores.set(connection, store);
      cancelUpkeep ??= clock.setTimer(upkeep, FIRST_UPKEEP, true);
    }
    return store;
  }

  const read = <T>(work: (store: SqlStore) => T) => file.read((connection) => work(storeOn(connection)));

  async function write<T>(work: (store: SqlStore) => T): Promise<T> {
    await file.backlog();
    return file.write((connection) => work(storeOn(connection)));
  }

  /** The pauses leave the file to other processes, and let this one exit. */
  async function repeat(step: (store: SqlStore) => boolean): Promise<boolean> {
    let steps = 0;
    for (; await write(step); steps++) await sleep(2, undefined, { ref: false });
    return steps > 0;
  }

  async function upkeep(): Promise<void> {
    try {
      if (file.current) {
        await repeat((store) => store.saveHeat());
        if (await repeat((store) => store.sweep(clock.now()))) await file.wipe();
      }
    } catch (error) {
      if (!(error instanceof ClosedError)) report('sqlite', error);
    }
    if (!isClosed) cancelUpkeep = clock.setTimer(upkeep, UPKEEP_INTERVAL, true);
  }

  file.onClose(() => {
    isClosed = true;
    cancelUpkeep?.();
    if (file.current) stores.get(file.current)?.saveHeat();
  });

  return {
    name: 'sqlite',
    // Longer than our own patience, so that a locked file is reported as that and not as a timeout.
    traits: { timeout: PATIENCE + 500, maxAge, tagsPerErasure: 65_536 },
    async get(keys) {
      const found: (Uint8Array | undefined)[] = [];
      let sliceEnd = performance.now() + TIME_SLICE;
      for (let start = 0; start < keys.length; start += KEYS_AT_ONCE) {
        if (performance.now() > sliceEnd)
          sliceEnd = await nextTurn().then(() => performance.now() + TIME_SLICE);
        found.push(
          ...(await read((store) => store.get(keys.slice(start, start + KEYS_AT_ONCE), clock.now()))),
        );
      }
      return found;
    },
    async set(records) {
      for (const [index, step] of [...splitIntoSteps(records, maxBytes)].entries()) {
        if (index > 0) await nextTurn();
        await write((store) => store.set(step, clock.now()));
      }
    },
    async erase(erasure, cursor) {
      // Without this, a loop over the steps would be all microtasks.
      await nextTurn();
      return write((store) => store.erase(erasure, cursor));
    },
    async finishErasure(through) {
      await file.wipe();
      await write((store) => store.finishErasure(through));
    },
    erasedThrough: () => read((store) => store.erasedThrough()),
    usage: () => read((store) => store.usage()),
    close: () => file.close(),
  };
}
