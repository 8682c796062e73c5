import type { Grant, Lock } from '@ragtier/core';
import { chunks } from '@ragtier/core/backend';
import type { Connection } from './connection.js';
import type { Layout } from './layout.js';
import { script, wholeLife } from './script.js';

const KEYS_PER_CALL = 1000;
/** By the numbers that the script gives. */
const GRANTS = [false, true, 'unused'] as const;

/**
 * A lease holds its owner's id, then `!` once another owner has been refused. Released, it is empty for 2 s.
 * KEYS: a key that never exists, the leases. ARGV: the owner, the lease's length.
 */
const acquire = script<number[]>(`
-- Deleting first keeps leases working when Redis is out of memory, which is when the origin needs them most.
redis.call('DEL', KEYS[1])
local owner, length, held = ARGV[1], ARGV[2], {}
for i = 2, #KEYS do
  local key = KEYS[i]
  held[i - 1] = 2
  if not redis.call('SET', key, owner, 'NX', 'PX', length) then
    local holder = redis.pcall('GET', key)
    held[i - 1] = 1
    if holder == owner or holder == owner .. '!' then
      redis.call('PEXPIRE', key, length)
    elseif holder == '' or type(holder) ~= 'string' or redis.call('PTTL', key) < 0 then
      redis.call('SET', key, owner, 'PX', length)
    else
      if holder:sub(-1) ~= '!' then redis.call('APPEND', key, '!') end
      held[i - 1] = 0
    end
  end
end
return held`);

/** KEYS: as above. ARGV: the owner, the channel. */
const release = script(`
redis.call('DEL', KEYS[1])
local owner, wanted = ARGV[1], {}
for i, holder in ipairs(redis.call('MGET', unpack(KEYS))) do
  local isWanted = holder == owner .. '!'
  if isWanted or holder == owner then redis.call('SET', KEYS[i], '', 'PX', '2000') end
  if isWanted then wanted[#wanted + 1] = KEYS[i]:match('.*:(.*)') end
end
if #wanted > 0 then redis.pcall('PUBLISH', ARGV[2], table.concat(wanted, ' ')) end`);

export class RedisLock implements Lock {
  readonly name = 'redis';
  readonly close: () => Promise<void>;
  readonly #connection: Connection;
  readonly #prefix: string;
  readonly #channel: string;

  constructor(connection: Connection, layout: Layout) {
    this.close = connection.share();
    this.#connection = connection;
    this.#prefix = `${layout.home}lock:`;
    this.#channel = layout.channel('released');
  }

  async acquire(keys: readonly string[], lease: number): Promise<Grant[]> {
    const values = [this.#connection.id, wholeLife(lease)];
    const replies = await this.#connection.run((client) =>
      Promise.all(this.#batches(keys).map((names) => acquire(client, names, values))),
    );
    return replies.flat().map((number) => GRANTS[number] ?? false);
  }

  async release(keys: readonly string[]): Promise<void> {
    const values = [this.#connection.id, this.#channel];
    await this.#connection.run((client) =>
      Promise.all(this.#batches(keys).map((names) => release(client, names, values))),
    );
  }

  watch(released: (key: string) => void): void {
    this.#connection.listen(this.#channel, {
      message(keys) {
        for (const key of keys.split(' ')) released(key);
      },
    });
  }

  #batches(keys: readonly string[]): string[][] {
    const names = keys.map((key) => this.#prefix + key);
    return Array.from(chunks(names, KEYS_PER_CALL), (batch) => [this.#prefix, ...batch]);
  }
}
