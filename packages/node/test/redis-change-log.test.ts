import { sampleRecord } from '@ragtier/core/testing';
import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { hasRedis, type RedisServer, startSentinelSet } from '../../../test/support/redis-server.ts';
import { eraseFully, held, LATER, NOWHERE, open, ownRedis, soon } from './redis-support.ts';

/** An instance whose subscription is acknowledged, with a record of what it has heard since. */
async function listening(url: string) {
  const instance = open(url);
  const [wake, released] = [vi.fn(), vi.fn()];
  instance.lock.watch(released);
  instance.changeLog.watch(wake);
  await instance.changeLog.read(NOWHERE);
  await vi.waitFor(() => expect(wake).toHaveBeenCalled(), soon);
  wake.mockClear();
  return { ...instance, wake, released };
}

describe.skipIf(!hasRedis)('the Redis change log', () => {
  it.each([['FLUSHALL'], ['DEL', 'ragtier:1:{kb}:log'], ['DEL', 'ragtier:1:{kb}:log:records']])(
    'starts a new epoch after %s %s',
    async (command, ...keys) => {
      const server = await ownRedis();
      const { changeLog } = open(server.url);
      const known = await changeLog.append(['a'], NOWHERE);
      await server.call(command, ...keys);
      await server.call('SCRIPT', 'FLUSH');
      const { head, records } = await changeLog.read(NOWHERE);
      expect(head.epoch).not.toBe(known.epoch);
      expect([head.position, records]).toEqual([0, []]);
    },
  );

  it('starts a new epoch when Redis restarts from an old snapshot', async () => {
    const server = await ownRedis();
    const { changeLog } = open(server.url);
    const saved = await changeLog.append(['saved'], NOWHERE);
    await server.call('SAVE');
    await changeLog.append(['lost'], saved);
    await server.restart();
    expect(await server.call('EXISTS', 'ragtier:1:{kb}:log')).toBe(1);
    const { head } = await vi.waitFor(() => changeLog.read(saved), soon);
    expect(head.epoch).not.toBe(saved.epoch);
  });

  it('keeps its epoch when a first replica attaches, and is never read from a replica', async () => {
    const server = await ownRedis({ 'repl-diskless-sync-delay': 0 });
    const { changeLog } = open(server.url);
    const known = await changeLog.append(['a'], NOWHERE);
    const replicationId = async () => /master_replid:\w+/.exec(String(await server.call('INFO')))?.[0];
    const before = await replicationId();
    const replica = await ownRedis({ replicaof: `${server.host} ${server.port}` });
    await expect.poll(replicationId, soon).not.toBe(before);
    expect((await changeLog.read(known)).head).toEqual(known);
    const misled = open(replica.url).changeLog;
    await vi.waitFor(() => expect(misled.read(known)).rejects.toThrow(/READONLY/), soon);
  });

  it('starts a new epoch after a Sentinel failover that loses an acknowledged change', async () => {
    const { master, replica, options, promoted, stop } = await startSentinelSet();
    onTestFinished(stop);
    const { changeLog } = open(new Redis({ ...options, lazyConnect: true }));
    const copied = await changeLog.append(['copied'], NOWHERE);
    const atReplica = () => replica.call('LRANGE', 'ragtier:1:{kb}:log:records', 0, -1);
    await expect.poll(atReplica, soon).toEqual(['copied']);
    replica.freeze();
    await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
    await changeLog.append(['lost'], copied);
    await master.kill();
    replica.thaw();
    await promoted();
    expect(await atReplica()).toEqual(['copied']);
    // This reader is not ahead of the log, so only the replication id tells of the loss.
    const { head } = await vi.waitFor(() => changeLog.read(copied), soon);
    expect(head.epoch).not.toBe(copied.epoch);
    expect(await changeLog.append(['next'], head)).toEqual({ ...head, position: 1 });
  }, 90_000);

  it('wakes the others in its database, and not the appender', async () => {
    const server = await ownRedis();
    const [one, other] = [await listening(server.url), await listening(server.url)];
    const elsewhere = await listening(`${server.url}/1`);
    await one.changeLog.append(['a'], NOWHERE);
    // Messages arrive in order, so once an instance hears of this release it has heard all before it.
    for (const instance of [one, other, elsewhere]) {
      const database = instance === elsewhere ? 1 : 0;
      await server.call('PUBLISH', `ragtier:1:{kb}:released:${database}`, 'last');
      await vi.waitFor(() => expect(instance.released).toHaveBeenCalled(), soon);
    }
    expect([one, other, elsewhere].map(({ wake }) => wake.mock.calls.length)).toEqual([0, 1, 0]);
  });

  it('wakes after a cut subscription is restored, and then hears again', async () => {
    const server = await ownRedis();
    const { wake } = await listening(server.url);
    await server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await vi.waitFor(() => expect(wake).toHaveBeenCalledTimes(1), soon);
    await open(server.url).changeLog.append(['a'], NOWHERE);
    await vi.waitFor(() => expect(wake).toHaveBeenCalledTimes(2), soon);
  });

  it('announces only the release of a key that someone was refused', async () => {
    const server = await ownRedis();
    const [holder, waiter] = [open(server.url), await listening(server.url)];
    await holder.lock.acquire(['quiet', 'wanted'], 60_000);
    await waiter.lock.acquire(['wanted'], 60_000);
    expect(await holder.lock.acquire(['wanted'], 60_000)).toEqual([true]);
    await holder.lock.release(['quiet', 'wanted']);
    await expect.poll(() => waiter.released.mock.calls, soon).toEqual([['wanted']]);
  });

  it('needs only the documented commands, does without INFO and TIME, and reports a refused subscription', async () => {
    const server = await ownRedis();
    const commands = `ping select eval evalsha scan publish subscribe exists del unlink pexpire pttl
      get mget set getrange append strlen incr hset hmget hdel hscan zadd zrange zrem zremrangebyscore
      rpush lpop llen lrange`.split(/\s+/);
    const rules = ['on', '>secret', '~ragtier:*', 'resetchannels', ...commands.map((name) => `+${name}`)];
    await server.call('ACL', 'SETUSER', 'app', ...rules);
    const { tier, changeLog, lock, hitCounter, reports } = open(server.url.replace('//', '//app:secret@'));
    const wake = vi.fn();
    changeLog.watch(wake);
    const head = await changeLog.append(['a'], NOWHERE);
    expect(await changeLog.read(NOWHERE)).toEqual({ head, after: 0, records: ['a'] });
    await tier.set([sampleRecord('a', { tags: [1] }), sampleRecord('b', { tags: [2] })]);
    await eraseFully(tier, { by: 'tag', tags: [1], before: LATER });
    expect(await held(tier, 'a', 'b')).toEqual([false, true]);
    await eraseFully(tier, { by: 'all', before: LATER });
    await Promise.all([lock.acquire(['a'], 1000), hitCounter.add(['a'], 1000), tier.finishErasure(head)]);
    await lock.release(['a']);
    await expect.poll(() => reports, soon).toContainEqual(expect.stringContaining('NOPERM'));
    await server.call('ACL', 'SETUSER', 'app', '&ragtier:*');
    await vi.waitFor(() => expect(wake).toHaveBeenCalled(), soon);
    expect(reports.filter((report) => !report.includes('+info'))).toHaveLength(1);
  });
});

describe.skipIf(!hasRedis)('the Redis change log, for a user who may not run INFO', () => {
  const config = { user: 'app on >secret ~* &* +@all -@dangerous', 'repl-diskless-sync-delay': 0 };
  const asApp = ({ url }: RedisServer) => open(url.replace('//', '//app:secret@'));

  it('is shared by instances that start together or later, each of which warns once', async () => {
    const server = await ownRedis(config);
    const instances = [...'abcdef'].map(() => asApp(server));
    await Promise.all(instances.map(({ changeLog }) => changeLog.append(['a'], NOWHERE)));
    const page = await asApp(server).changeLog.read(NOWHERE);
    expect(page.records).toHaveLength(6);
    for (const { changeLog, reports } of instances) {
      expect(await changeLog.read(NOWHERE)).toEqual(page);
      expect(reports).toEqual([expect.stringContaining('+info')]);
    }
  });

  it('settles on one epoch with a user who may', async () => {
    const server = await ownRedis(config);
    const logs = [asApp(server).changeLog, open(server.url).changeLog];
    for (const log of [...logs, ...logs]) await log.read(NOWHERE);
    const { head } = await asApp(server).changeLog.read(NOWHERE);
    for (const log of logs) expect((await log.read(head)).head).toEqual(head);
  });

  it('starts a new epoch when Redis restarts from an old snapshot', async () => {
    const server = await ownRedis(config);
    const { changeLog } = asApp(server);
    const saved = await changeLog.append(['saved'], NOWHERE);
    await server.call('SAVE');
    await changeLog.append(['lost'], saved);
    await server.restart();
    expect((await asApp(server).changeLog.read(saved)).head.epoch).not.toBe(saved.epoch);
  });

  it('starts a new epoch on a promoted replica, and is not read from the demoted master', async () => {
    const master = await ownRedis(config);
    const replica = await ownRedis({ ...config, replicaof: `${master.host} ${master.port}` });
    const { changeLog } = asApp(master);
    const copied = await changeLog.append(['copied'], NOWHERE);
    await expect.poll(() => replica.call('LLEN', 'ragtier:1:{kb}:log:records'), soon).toBe(1);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await changeLog.append(['lost'], copied);
    expect((await asApp(replica).changeLog.read(copied)).head.epoch).not.toBe(copied.epoch);
    replica.freeze();
    await master.call('REPLICAOF', replica.host, replica.port);
    await expect(changeLog.read(copied)).rejects.toThrow(/READONLY/);
  });
});
