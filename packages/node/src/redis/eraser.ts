import type { Erasure, Stamp } from '@ragtier/core';
import { EPOCH_OFFSET, POSITION_OFFSET, STAMP_BYTES } from '@ragtier/core/backend';
import { addressOf, type Client, mastersOf } from './client.js';
import { unlessForeign } from './failure.js';
import { entryName, type Layout } from './layout.js';
import {
  bucketName,
  bucketOf,
  directoryName,
  membersName,
  POSTING_BYTES,
  postingFinder,
} from './reverse-index.js';
import { groupBy, script } from './script.js';

/** The most that one step does. */
const STEP = { entries: 1000, buckets: 32, postings: 32_768 };

/**
 * Only deletes, so it works when Redis is out of memory.
 * KEYS: the entries; then, if they came from the index, the directory, the members and every bucket.
 * ARGV: the epoch, the position, how many entries; then the generation and each entry's id.
 */
const eraseEntries = script(`
local epoch, position, count = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local directory, members = KEYS[count + 1], KEYS[count + 2]
for i = 1, count do
  local head = redis.pcall('GETRANGE', KEYS[i], '0', '${STAMP_BYTES - 1}')
  local stays = #head == ${STAMP_BYTES}
    and struct.unpack('<d', head, ${EPOCH_OFFSET + 1}) == epoch
    and struct.unpack('<d', head, ${POSITION_OFFSET + 1}) >= position
  if not stays then
    redis.call('UNLINK', KEYS[i])
    if members then redis.pcall('HDEL', members, ARGV[4 + i]) end
  end
end
if members and redis.call('EXISTS', members) == 0 then
  redis.call('UNLINK', unpack(KEYS, count + 2))
  redis.pcall('ZREM', directory, ARGV[4])
end`);

interface Generation {
  readonly shard: string;
  readonly generation: string;
}

/** What is left of an erasure. The cursor is this as JSON, so an abandoned erasure leaves nothing behind. */
interface Work {
  /** Masters whose keys are to be scanned. */
  readonly scans: { readonly master: string; cursor: string }[];
  /** Generations whose members are all to be looked at. */
  readonly sweeps: (Generation & { cursor: string })[];
  /** Buckets to be searched for the tags. */
  readonly searches: (Generation & { readonly bucket: number; offset: number })[];
}

/** One step of one erasure. */
export class Eraser {
  readonly #client: Client;
  readonly #layout: Layout;
  readonly #before: Stamp;

  private constructor(client: Client, layout: Layout, before: Stamp) {
    this.#client = client;
    this.#layout = layout;
    this.#before = before;
  }

  static async step(client: Client, layout: Layout, erasure: Erasure, cursor?: string) {
    const eraser = new Eraser(client, layout, erasure.before);
    if (erasure.by === 'key') {
      await eraser.#eraseNamed(erasure.keys.map((key) => entryName(layout.shardOf(key), key)));
      return undefined;
    }
    const work: Work = cursor === undefined ? await eraser.#plan(erasure) : JSON.parse(cursor);
    if (erasure.by === 'tag') await eraser.#search(work, erasure.tags);
    else if (work.scans.length > 0) await eraser.#scan(work);
    else await eraser.#sweep(work);
    return Object.values(work).some((list) => list.length > 0) ? JSON.stringify(work) : undefined;
  }

  async #plan(erasure: Erasure): Promise<Work> {
    const lists = this.#layout.shards.map(async (shard) => {
      const names = await unlessForeign(this.#client.zrange(directoryName(shard), '0', '-1'), []);
      return names.map((generation) => ({ shard, generation }));
    });
    const generations = (await Promise.all(lists)).flat();
    if (erasure.by === 'tag') {
      const buckets = [...new Set(erasure.tags.map((tag) => bucketOf(tag, this.#layout.buckets)))];
      const searches = generations.flatMap((one) => buckets.map((bucket) => ({ ...one, bucket, offset: 0 })));
      return { scans: [], sweeps: [], searches };
    }
    // The scan finds entries whose index was evicted. The sweep then takes erased entries out of the index.
    return {
      scans: mastersOf(this.#client).map((node) => ({ master: addressOf(node), cursor: '0' })),
      sweeps: generations.map((one) => ({ ...one, cursor: '0' })),
      searches: [],
    };
  }

  async #scan(work: Work): Promise<void> {
    const scan = work.scans[0] as Work['scans'][number];
    const masters = mastersOf(this.#client);
    const node = masters.find((master) => addressOf(master) === scan.master);
    if (!node) {
      // Its keys have gone to another master, which may have been scanned already.
      work.scans.splice(
        0,
        Infinity,
        ...masters.map((master) => ({ master: addressOf(master), cursor: '0' })),
      );
      return;
    }
    const [cursor, names] = await scanEntries(node, this.#layout, scan.cursor);
    await this.#eraseNamed(names);
    scan.cursor = cursor;
    if (cursor === '0') work.scans.shift();
  }

  async #sweep({ sweeps }: Work): Promise<void> {
    const [sweep] = sweeps;
    if (!sweep) return;
    const page = this.#client.hscan(
      membersName(sweep.shard, sweep.generation),
      sweep.cursor,
      'COUNT',
      STEP.entries,
    );
    const [cursor, pairs] = await unlessForeign(page, ['0', []]);
    const ids = pairs.filter((_, index) => index % 2 === 0);
    await this.#eraseMembers(
      sweep,
      ids,
      pairs.filter((_, index) => index % 2 === 1),
    );
    sweep.cursor = cursor;
    if (cursor === '0') sweeps.shift();
  }

  async #search({ searches }: Work, tags: readonly number[]): Promise<void> {
    const find = postingFinder(tags);
    const taken = searches.splice(0, STEP.buckets);
    const length = Math.floor(STEP.postings / taken.length) * POSTING_BYTES;
    const mostIds = STEP.entries / taken.length;
    const steps = taken.map(async (search) => {
      const { shard, generation, bucket, offset } = search;
      const slice = this.#client.getrangeBuffer(
        bucketName(shard, generation, bucket),
        offset,
        offset + length - 1,
      );
      const postings = await unlessForeign(slice, Buffer.alloc(0));
      const { ids, read } = find(postings, mostIds);
      if (postings.length === length || ids.length >= mostIds)
        searches.unshift({ ...search, offset: offset + read });
      if (ids.length === 0) return;
      const keys = await unlessForeign(this.#client.hmget(membersName(shard, generation), ...ids), []);
      const live = keys.filter((key) => key !== null);
      if (live.length > 0)
        await this.#eraseMembers(
          search,
          ids.filter((_, index) => keys[index]),
          live,
        );
    });
    await Promise.all(steps);
  }

  async #eraseNamed(entries: readonly string[]): Promise<void> {
    const { epoch, position } = this.#before;
    const byShard = [...groupBy(entries, (entry) => this.#layout.shardHolding(entry)).values()];
    await Promise.all(
      byShard.map((names) => eraseEntries(this.#client, names, [epoch, position, names.length])),
    );
  }

  /**
   * Entry and member go in one script. Otherwise: we delete the entry, another instance writes it again
   * and finds it a member already, we remove the member, and no erasure ever finds the new entry.
   */
  async #eraseMembers({ shard, generation }: Generation, ids: readonly string[], keys: readonly string[]) {
    const names = [
      ...keys.map((key) => entryName(shard, key)),
      directoryName(shard),
      membersName(shard, generation),
      ...Array.from({ length: this.#layout.buckets }, (_, bucket) => bucketName(shard, generation, bucket)),
    ];
    const { epoch, position } = this.#before;
    await eraseEntries(this.#client, names, [epoch, position, keys.length, generation, ...ids]);
  }
}

/** One page of the names of a cache's entries on one master. */
export const scanEntries = (node: Client, layout: Layout, cursor: string) =>
  node.scan(cursor, 'MATCH', layout.entryPattern, 'COUNT', STEP.entries);
