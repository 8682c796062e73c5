/**
 * The reverse index, tag → entries. A set for each tag would cost Redis ten times the work and five times
 * the memory, so postings are appended to a few strings instead, and an erasure reads the one its tag is in.
 *
 * Entries that expire at about the same time form a generation, which expires with the last of them. So
 * nothing is ever pruned, and a tag that stays hot does not grow for ever. Each shard has:
 *
 *   index                 sorted set: generation → when it expires
 *   index:<gen>           hash: id → key, for each entry of the generation that has not been erased
 *   index:<gen>:<bucket>  string: postings of 16 bytes, a tag and an id as little-endian doubles
 */
import type { TierRecord } from '@ragtier/core';
import { fingerprint } from '@ragtier/core/backend';
import { asBuffer } from '../platform.js';
import type { Client } from './client.js';
import { entryName } from './layout.js';
import { type Argument, script } from './script.js';

export const POSTING_BYTES = 16;

export const directoryName = (shard: string): string => `${shard}index`;
export const membersName = (shard: string, generation: string): string => `${shard}index:${generation}`;
export const bucketName = (shard: string, generation: string, bucket: number): string =>
  `${shard}index:${generation}:${bucket}`;

export const bucketOf = (tag: number, buckets: number): number => (tag >>> 0) % buckets;

/** The expiry, rounded up by less than the life, in units of 1,024 ms. */
export function generationOf(now: number, life: number): number {
  const step = 2 ** (31 - Math.clz32(Math.max(1, life / 1024)));
  return Math.ceil((now + life) / 1024 / step) * step;
}

/** The same for a key that is written again with the same tags, which then needs no new postings. */
function idOf({ key, tags }: TierRecord): number {
  let mixed = 0;
  for (const tag of tags) {
    mixed = Math.imul(mixed ^ tag, 0x9e3779b1) + ((tag / 2 ** 32) | 0) + 1;
    mixed ^= mixed >>> 15;
  }
  return Math.abs(fingerprint(key) - (mixed >>> 0));
}

/** Each bucket's new postings. */
function postingsOf(records: readonly TierRecord[], ids: readonly number[], buckets: number) {
  const lists: number[][] = [];
  records.forEach(({ tags }, index) => {
    for (const tag of tags) {
      const bucket = bucketOf(tag, buckets);
      lists[bucket] ??= [];
      lists[bucket].push(tag, ids[index] as number);
    }
  });
  return lists.flatMap((list, bucket) => {
    const bytes = Buffer.allocUnsafe(list.length * 8);
    for (let index = 0; index < list.length; index++) bytes.writeDoubleLE(list[index] as number, index * 8);
    return { bucket, bytes };
  });
}

/** Gives a search for up to `most` ids posted under `tags`, which also tells how many bytes it has read. */
export function postingFinder(tags: readonly number[]) {
  const wanted = new Set(tags);
  // Few postings match, and this table turns the others down several times faster than the set.
  const endings = new Uint8Array(2 ** 16);
  for (const tag of tags) endings[tag & 0xffff] = 1;
  return (postings: Uint8Array, most: number) => {
    const view = new DataView(postings.buffer, postings.byteOffset, postings.length);
    const ids: string[] = [];
    let read = 0;
    for (; read + POSTING_BYTES <= postings.length && ids.length < most; read += POSTING_BYTES) {
      const tag = view.getFloat64(read, true);
      if (endings[tag & 0xffff] && wanted.has(tag)) ids.push(String(view.getFloat64(read + 8, true)));
    }
    return { ids, read };
  };
}

/**
 * One script, so that no entry is ever left without its postings.
 * KEYS: the directory, the members, the buckets, the entries.
 * ARGV: the generation, how many buckets, each bucket's postings, each entry's life, each entry's bytes, the
 * caller's time, pairs of id and key.
 */
const store = script(`
local directory, members, buckets, life = KEYS[1], KEYS[2], tonumber(ARGV[2]), 0
local count = #KEYS - buckets - 2
for i = buckets + 3, #KEYS do
  redis.call('SET', KEYS[i], ARGV[i + count], 'PX', ARGV[i])
  life = math.max(life, tonumber(ARGV[i]))
end
if buckets == 0 then return end
local function write(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) == 'number' then return reply end
  redis.call('DEL', key)
  return redis.call(command, key, ...)
end
local added = write('HSET', members, unpack(ARGV, #KEYS + count + 2))
life = math.max(life, redis.call('PTTL', members))
redis.call('PEXPIRE', members, life)
for i = 3, buckets + 2 do
  if added > 0 and write('APPEND', KEYS[i], ARGV[i]) % ${POSTING_BYTES} ~= 0 then redis.call('SET', KEYS[i], ARGV[i]) end
  redis.call('PEXPIRE', KEYS[i], life)
end
-- Some managed services refuse TIME in a script.
local now = (redis.pcall('TIME')[1] or ARGV[#KEYS + count + 1]) * 1000
if write('ZADD', directory, now + life + 1000, ARGV[1]) > 0 then redis.call('ZREMRANGEBYSCORE', directory, 0, now) end
if redis.call('PTTL', directory) < life then redis.call('PEXPIRE', directory, life) end`);

interface Write {
  readonly record: TierRecord;
  readonly life: number;
}

/** Stores entries of one generation, and indexes them. */
export function storeAndIndex(
  client: Client,
  shard: string,
  generation: string,
  writes: readonly Write[],
  buckets: number,
): Promise<unknown> {
  const tagged = writes.map(({ record }) => record).filter(({ tags }) => tags.length > 0);
  const ids = tagged.map(idOf);
  const postings = postingsOf(tagged, ids, buckets);
  const keys = [directoryName(shard), membersName(shard, generation)];
  const values: Argument[] = [generation, postings.length];
  for (const { bucket, bytes } of postings) {
    keys.push(bucketName(shard, generation, bucket));
    values.push(bytes);
  }
  for (const { record, life } of writes) {
    keys.push(entryName(shard, record.key));
    values.push(life);
  }
  // ioredis would send a plain `Uint8Array` as text.
  for (const { record } of writes) values.push(asBuffer(record.bytes));
  values.push(Math.floor(Date.now() / 1000));
  for (const [index, { key }] of tagged.entries()) values.push(ids[index] as number, key);
  return store(client, keys, values);
}
