import type { Erasure, Stamp, Tier, TierRecord, TierTraits, TierUsage } from '@ragtier/core';
import { type BackendContext, chunks } from '@ragtier/core/backend';
import { type Client, mastersOf } from './client.js';
import type { Connection } from './connection.js';
import { Eraser, scanEntries } from './eraser.js';
import { isRefusal, unlessForeign } from './failure.js';
import { entryName, type Layout } from './layout.js';
import { generationOf, storeAndIndex } from './reverse-index.js';
import { groupBy, script, wholeLife } from './script.js';

/** With several small reads in flight, Redis works on one while Node parses another. */
const KEYS_PER_READ = 32;
const RECORDS_PER_WRITE = 256;

/** Redis lets a script that has begun with a deletion write on when it is out of memory. */
const replaceNote = script(`redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], ARGV[1])`);

const sumLengths = script<number>(`
local sum = 0
for _, key in ipairs(KEYS) do sum = sum + (tonumber(redis.pcall('STRLEN', key)) or 0) end
return sum`);

export class RedisTier implements Tier {
  readonly name = 'redis';
  readonly traits: TierTraits;
  readonly close: () => Promise<void>;
  readonly #connection: Connection;
  readonly #layout: Layout;
  readonly #context: BackendContext;
  readonly #note: string;
  #isFull = false;

  constructor(connection: Connection, layout: Layout, context: BackendContext, traits: TierTraits) {
    this.traits = traits;
    this.close = connection.share();
    this.#connection = connection;
    this.#layout = layout;
    this.#context = context;
    this.#note = `${layout.home}erased`;
  }

  get(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    return this.#connection.run(async (client) => {
      const answers = new Array<Uint8Array | undefined>(keys.length).fill(undefined);
      const reads: Promise<void>[] = [];
      for (const [shard, group] of groupBy(keys.keys(), (at) => this.#layout.shardOf(keys[at] as string))) {
        for (const places of chunks(group, KEYS_PER_READ)) {
          const names = places.map((at) => entryName(shard, keys[at] as string));
          const read = client.mgetBuffer(names).then((values) => {
            for (let index = 0; index < places.length; index++) {
              answers[places[index] as number] = values[index] ?? undefined;
            }
          });
          reads.push(read);
        }
      }
      await Promise.all(reads);
      return answers;
    });
  }

  async set(records: readonly TierRecord[]): Promise<void> {
    const byShard = [...groupBy(records, ({ key }) => this.#layout.shardOf(key))];
    try {
      await this.#connection.run((client) =>
        Promise.all(
          byShard.flatMap(([shard, group]) =>
            Array.from(chunks(group, RECORDS_PER_WRITE), (chunk) => this.#write(client, shard, chunk)),
          ),
        ),
      );
      this.#isFull = false;
    } catch (error) {
      // A full Redis still answers reads and logs changes, so it must not trip the breaker that they share.
      if (!isRefusal(error, 'OOM')) throw error;
      if (!this.#isFull) this.#context.report(this.name, error);
      this.#isFull = true;
    }
  }

  erase(erasure: Erasure, cursor?: string): Promise<string | undefined> {
    return this.#connection.run((client) => Eraser.step(client, this.#layout, erasure, cursor));
  }

  async finishErasure({ epoch, position }: Stamp): Promise<void> {
    await this.#connection.run((client) => replaceNote(client, [this.#note], [`${epoch} ${position}`]));
  }

  async erasedThrough(): Promise<Stamp | undefined> {
    const note = await this.#connection.run((client) => unlessForeign(client.get(this.#note), null));
    const match = /^(\d+) (\d+)$/.exec(note ?? '');
    return match ? { epoch: Number(match[1]), position: Number(match[2]) } : undefined;
  }

  /** Scans every master, so it takes time in proportion to all that Redis holds. */
  async usage(): Promise<TierUsage> {
    const usage = { entries: 0, bytes: 0 };
    for (const node of await this.#connection.run(async (client) => mastersOf(client))) {
      let cursor = '0';
      do {
        cursor = await this.#connection.run(async (client) => {
          const [next, names] = await scanEntries(node, this.#layout, cursor);
          const byShard = [...groupBy(names, (name) => this.#layout.shardHolding(name)).values()];
          for (const sum of await Promise.all(byShard.map((group) => sumLengths(client, group))))
            usage.bytes += sum;
          usage.entries += names.length;
          return next;
        });
      } while (cursor !== '0');
    }
    return usage;
  }

  #write(client: Client, shard: string, records: readonly TierRecord[]): Promise<unknown> {
    const now = this.#context.clock.now();
    const writes = records.map((record) => ({ record, life: wholeLife(record.keepUntil - now) }));
    return Promise.all(
      Array.from(
        groupBy(writes, ({ life }) => generationOf(now, life)),
        ([generation, group]) =>
          storeAndIndex(client, shard, String(generation), group, this.#layout.buckets),
      ),
    );
  }
}
