import type { ChangeLog, LogPage, Stamp } from '@ragtier/core';
import { LOG_BOUNDS, PAGE_BOUNDS, randomId } from '@ragtier/core/backend';
import type { Connection } from './connection.js';
import type { Layout } from './layout.js';
import { type Argument, script } from './script.js';
import { vouchFor } from './witness.js';

/** One finds an epoch that has no witness, and the next its successor. The others allow for races. */
const MOST_TRIES = 4;

const NO_INFO =
  'Redis does not let scripts run INFO, so a restart or failover that loses changes is noticed only if it ' +
  'also empties the script cache. Add +info to the ACL of this user.';

/** `isChecked` is 1 if the server gave its replication id. */
type HeadReply = [epoch: string, head: number, isChecked: 0 | 1];
type PageReply = [...HeadReply, after: number, records: string[]];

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
local checked = history and 1 or 0
`;

/** Leaves a sound log behind. */
const OPEN_LOG = `${CHECK_LOG}
-- Without INFO, a replica shows itself by refusing a write, even one that changes nothing.
local probe = not history and redis.pcall('HDEL', state, 'none')
if type(probe) == 'table' and probe.err:find('READONLY') then return probe end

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
const append = script<HeadReply>(`${OPEN_LOG}
redis.call('HDEL', state, 'head')
for i = 6, #ARGV, 1000 do redis.call('RPUSH', list, unpack(ARGV, i, math.min(i + 999, #ARGV))) end
for i = 6, #ARGV do head, count, bytes = head + 1, count + 1, bytes + #ARGV[i] end
while count > ${LOG_BOUNDS.records} or (bytes > ${LOG_BOUNDS.bytes} and count > 1) do
  count, bytes = count - 1, bytes - #redis.call('LPOP', list)
end
redis.call('HSET', state, 'head', head, 'count', count, 'bytes', bytes)
wake()
return { epoch, head, checked }`);

/** Takes a few records at a time, since their sizes are not known beforehand. */
const READ_PAGE = `
local trimmed = head - count
local after = epoch == ARGV[1] and math.max(trimmed, tonumber(ARGV[2])) or trimmed
local page, size = {}, 0
while after + #page < head do
  local from = after + #page - trimmed
  for _, record in ipairs(redis.call('LRANGE', list, from, from + 49)) do
    size = size + #record
    if #page == ${PAGE_BOUNDS.records} or (#page > 0 and size > ${PAGE_BOUNDS.bytes}) then return { epoch, head, checked, after, page } end
    page[#page + 1] = record
  end
end
return { epoch, head, checked, after, page }`;

const read = script<PageReply>(OPEN_LOG + READ_PAGE);
const peek = script<PageReply | null>(`${CHECK_LOG} if not sound then return false end ${READ_PAGE}`);

const pageOf = ([epoch, position, , after, records]: PageReply): LogPage => ({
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
  #warn: ((error: Error) => void) | undefined;

  constructor(connection: Connection, layout: Layout, warn?: (error: Error) => void) {
    this.#warn = warn;
    this.close = connection.share();
    this.#connection = connection;
    this.#keys = [`${layout.home}log`, `${layout.home}log:records`];
    this.#channel = layout.channel('changes');
  }

  async append(records: readonly string[], known: Stamp): Promise<Stamp> {
    const [epoch, position] = await this.#use(append, known, records);
    return { epoch: Number(epoch), position };
  }

  async read(known: Stamp): Promise<LogPage> {
    return pageOf(await this.#use(read, known));
  }

  /** Like `read`, but writes nothing. It gives nothing where the log is not sound, and asks for no witness. */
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

  #use<Reply extends HeadReply | PageReply>(
    run: ReturnType<typeof script<Reply>>,
    known: Stamp,
    records: readonly string[] = [],
  ): Promise<Reply> {
    return this.#connection.run(async (client) => {
      for (let tries = 0; tries < MOST_TRIES; tries++) {
        const reply = await run(client, this.#keys, this.#opening(known).concat(records));
        const [epoch, , isChecked] = reply;
        if (isChecked) return reply;
        this.#warn?.(new Error(NO_INFO));
        this.#warn = undefined;
        // Asked each time: a Cluster or a proxy changes servers under one connection.
        if (await vouchFor(client, this.#keys, epoch, this.#channel)) return reply;
      }
      throw new Error('it keeps no scripts and refuses INFO, so its log cannot be trusted. Allow +info.');
    });
  }

  #opening({ epoch, position }: Stamp): Argument[] {
    return [epoch, position, randomId(), this.#channel, this.#connection.id];
  }
}
