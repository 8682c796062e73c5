// The sql.js worker. build/worker-plugin.ts bundles it into one script.
import gzippedWasm from 'virtual:sql-js-wasm';
import { createSqlSchema, fromBase64, Sql, SqlStore, type SqlValue } from '@ragtier/core/backend';
import { expose, transfer } from 'comlink';
import initSqlJs, { type SqlJsStatic } from 'sql.js';
import { PROTOCOL, pack, unpack, type WorkerApi } from './sql-js/protocol.js';

async function loadSqlJs(): Promise<SqlJsStatic> {
  // Not `fetch` of a data URL, which a Content-Security-Policy may forbid.
  const gzipped = new Blob([fromBase64(gzippedWasm) as Uint8Array<ArrayBuffer>]).stream();
  const wasm = await new Response(gzipped.pipeThrough(new DecompressionStream('gzip'))).arrayBuffer();
  // Left to instantiate it, sql.js would leave a rejection unhandled where WebAssembly is forbidden.
  return new Promise((resolve, reject) => {
    initSqlJs({
      instantiateWasm(imports, done) {
        WebAssembly.instantiate(wasm, imports)
          .then(({ instance }) => done(instance))
          .catch(reject);
        return undefined;
      },
    }).then(resolve, reject);
  });
}

async function openDatabase(): Promise<Sql> {
  const database = new (await loadSqlJs()).Database();
  // The file is an array that nobody else opens, so skip the locking and journal that each call would pay for.
  database.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = ON');
  return new Sql({
    exec: (text) => void database.exec(text),
    prepare(text) {
      const statement = database.prepare(text);
      return (...params) => {
        const rows: SqlValue[][] = [];
        statement.bind(params);
        while (statement.step()) rows.push(statement.get());
        return rows;
      };
    },
  });
}

let store: SqlStore;

const api: WorkerApi = {
  async open(protocol, maxBytes) {
    if (protocol !== PROTOCOL) {
      throw new Error('The file at sqlJs.workerUrl is from another release of ragtier. Copy it again.');
    }
    const sql = await openDatabase();
    createSqlSchema(sql);
    store = new SqlStore(sql, { maxBytes });
  },
  get(keys, now) {
    const packed = pack(store.get(keys, now));
    return transfer(packed, [packed.buffer]);
  },
  set(headers, packed, now) {
    const parts = unpack(packed);
    store.sweep(now);
    store.set(
      headers.map((header, index) => ({ ...header, bytes: parts[index] as Uint8Array })),
      now,
    );
  },
  erase: (erasure, cursor) => store.erase(erasure, cursor),
  usage: () => store.usage(),
};

expose(api);
