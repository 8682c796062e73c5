import type { ChangeLog, LogPage, Stamp } from '@ragtier/core';
import { LOG_BOUNDS, PAGE_BOUNDS, randomId } from '@ragtier/core/backend';
import type { Connection } from './connection.js';
import type { Layout } from './layout.js';
import { type Argument, script } from './script.js';

/**
 * Starts each script, and finds out whether the log is sound.
 * KEYS: a hash with the log's state, a list with its records.
 * ARGV: the caller's epoch and position, a spare epoch, the channel, the caller's id.
 */
const CHECK_LOG = `
local state, list = KEYS[1], KEYS[2]
local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end
local function wake() redis.pcall('PUBLISH', ARGV[4], ARGV[5]) end

-- A replica may lag without bound, so it cannot confirm that nothing has changed.
local replication = info('replication')
if replication:find('role:slave', 1, true) then return redis.error_reply('READONLY This server is a replica.') end

local saved = redis.pcall('HMGET', state, 'epoch', 'head', 'count', 'bytes', 'history', 'process')
local epoch, head, count, bytes = saved[1], tonumber(saved[2]), tonumber(saved[3]), tonumber(saved[4])
local sound = tonumber(epoch) and head and count and bytes and redis.pcall('LLEN', list) == count
  and not (epoch == ARGV[1] and tonumber(ARGV[2]) > head)

-- A failover or a restart may have lost changes, and each gives a new replication id. So does a first
-- replica that attaches, but then the process is the same and has never been promoted.
local history, process = replication:match('master_replid:(%x+)'), nil
if history and (history ~= saved[5] or not sound) then
  process = info('server'):match('run_id:(%x+)') or history
  sound = sound and process == saved[6] and replication:find('master_replid2:0+%s') ~= nil
end
`;

/** Leaves a sound log behind. */
const OPEN_LOG = `${CHECK_LOG}
-- Redis lets a script that has begun with a deletion write on when it is out of memory.
if not sound then
  epoch, head, count, bytes = ARGV[3], 0, 0, 0
  redis.call('UNLINK', state, list)
  redis.call('HSET', state, 'epoch', epoch, 'head', 0, 'count', 0, 'bytes', 0)
  wake()
end
if process then
  redis.call('HDEL', state, 'history')
  redis.call('HSET', state, 'history', history, 'process', process)
end
`;

/** Further ARGV: the records. */
const append = script<[epoch: string, head: number]>(`${OPEN_LOG}
redis.call('HDEL', state, 'head')
for i = 6, #ARGV, 1000 do redis.call('RPUSH', list, unpack(ARGV, i, math.min(i + 999, #ARGV))) end
for i = 6, #ARGV do head, count, bytes = head + 1, count + 1, bytes + #ARGV[i] end
while count > ${LOG_BOUNDS.records} or (bytes > ${LOG_BOUNDS.bytes} and count > 1) do
  count, bytes = count - 1, bytes - #redis.call('LPOP', list)
end
redis.call('HSET', state, 'head', head, 'count', count, 'bytes', bytes)
wake()
return { epoch, head }`);

/** Takes a few records at a time, since their sizes are not known beforehand. */
const READ_PAGE = `
local trimmed = head - count
local after = epoch == ARGV[1] and math.max(trimmed, tonumber(ARGV[2])) or trimmed
local page, size = {}, 0
while after + #page < head do
  local from = after + #page - trimmed
  for _, record in ipairs(redis.call('LRANGE', list, from, from + 49)) do
    size = size + #record
    if #page == ${PAGE_BOUNDS.records} or (#page > 0 and size > ${PAGE_BOUNDS.bytes}) then return { epoch, head, after, page } end
    page[#page + 1] = record
  end
end
return { epoch, head, after, page }`;

type PageReply = [epoch: string, head: number, after: number, records: string[]];
const read = script<PageReply>(OPEN_LOG + READ_PAGE);
const peek = script<PageReply | null>(`${CHECK_LOG} if not sound then return false end ${READ_PAGE}`);

const pageOf = ([epoch, position, after, records]: PageReply): LogPage => ({
  head: { epoch: Number(epoch), position },
  after,
  records,
});

export class RedisChangeLog implements ChangeLog {
  readonly name = 'redis';
  readonly close: () => Promise<void>;
  readonly #connection: Connection;
  readonly #keys: readonly string[];
  readonly #channel: string;

  constructor(connection: Connection, layout: Layout) {
    this.close = connection.share();
    this.#connection = connection;
    this.#keys = [`${layout.home}log`, `${layout.home}log:records`];
    this.#channel = layout.channel('changes');
  }

  async append(records: readonly string[], known: Stamp): Promise<Stamp> {
    const values = this.#opening(known).concat(records);
    const [epoch, position] = await this.#connection.run((client) => append(client, this.#keys, values));
    return { epoch: Number(epoch), position };
  }

  async read(known: Stamp): Promise<LogPage> {
    return pageOf(await this.#connection.run((client) => read(client, this.#keys, this.#opening(known))));
  }

  /** Like `read`, but writes nothing. It gives nothing where `read` would start the log afresh. */
  async peek(known: Stamp): Promise<LogPage | undefined> {
    const reply = await this.#connection.run((client) => peek(client, this.#keys, this.#opening(known)));
    return reply ? pageOf(reply) : undefined;
  }

  watch(wake: () => void): void {
    this.#connection.listen(this.#channel, {
      subscribed: () => wake(),
      message: (sender) => {
        if (sender !== this.#connection.id) wake();
      },
    });
  }

  #opening({ epoch, position }: Stamp): Argument[] {
    return [epoch, position, randomId(), this.#channel, this.#connection.id];
  }
}
