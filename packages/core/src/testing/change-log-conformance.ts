import { type ChangeLog, LOG_BOUNDS, type LogBounds, PAGE_BOUNDS } from '../changes/log.js';
import type { Stamp } from '../entry/stamp.js';
import {
  type Cases,
  type ConformanceOptions,
  check,
  checkEqual,
  type DefineTest,
  defineCases,
  eventually,
  type OpenStore,
  range,
} from './suite.js';

const NOWHERE: Stamp = { epoch: 0, position: 0 };
const bytesOf = (records: readonly string[]) => records.reduce((sum, record) => sum + record.length, 0);

/** Reads page by page to the head, checking each page on the way. */
async function readAll(log: ChangeLog, known = NOWHERE) {
  const records: string[] = [];
  let page = await log.read(known);
  const { after } = page;
  for (;;) {
    check(page.records.length <= PAGE_BOUNDS.records, 'a page keeps within its bound on records');
    check(bytesOf(page.records.slice(0, -1)) <= PAGE_BOUNDS.bytes, 'a page stops at its bound on bytes');
    checkEqual(page.after, after + records.length, 'each page starts where the last one ended');
    records.push(...page.records);
    const position = after + records.length;
    if (position === page.head.position) return { head: page.head, after, records };
    check(page.records.length > 0, 'a page holds a record if there is one');
    page = await log.read({ epoch: page.head.epoch, position });
  }
}

/** Overfills the log, and checks that the newest `room` records or so are left. */
async function checkTrims(log: ChangeLog, room: number, length: number) {
  const written = range(Math.ceil(room * 1.3)).map((n) => String(n).padEnd(length, '.'));
  const step = Math.ceil(room / 100);
  let { head } = await log.read(NOWHERE);
  for (let start = 0; start < written.length; start += step) {
    head = await log.append(written.slice(start, start + step), head);
  }
  const kept = await readAll(log, { epoch: head.epoch, position: 1 });
  checkEqual(kept.head.epoch, head.epoch, 'trimming keeps the epoch');
  check(kept.records.length <= room * 1.1 + 1, 'the log overshoots its bounds by at most a tenth');
  check(kept.records.length >= room / 2, 'the log keeps a fair part of what fits');
  checkEqual(kept.records, written.slice(kept.after), 'the newest records are kept');
}

const alone = (bounds: LogBounds): Cases<ChangeLog> => ({
  async 'starts empty, under an epoch that lasts'(log) {
    const { head, after, records } = await log.read(NOWHERE);
    check(Number.isSafeInteger(head.epoch) && head.epoch > 0, 'an epoch is a whole number in [1, 2^53)');
    checkEqual([head.position, after, records], [0, 0, []], 'a new log is empty');
    checkEqual((await log.read(head)).head.epoch, head.epoch, 'reading keeps the epoch');
  },
  async 'appends in order, and reads from any place'(log) {
    const first = await log.append(['a', 'b'], NOWHERE);
    const last = await log.append(['c'], first);
    checkEqual([first.position, last.position, last.epoch], [2, 3, first.epoch], 'append gives its place');
    for (const position of range(4)) {
      const page = await log.read({ epoch: last.epoch, position });
      checkEqual([page.after, page.head.position], [position, 3], 'a page tells where it is');
      checkEqual(page.records, [...'abc'].slice(position), 'read gives the records after a place');
    }
  },
  async 'keeps records exactly, repeats included'(log) {
    const records = [String.fromCharCode(...range(95).map((n) => n + 32)), '007', '1e3', 'same', 'same'];
    await log.append(records, NOWHERE);
    checkEqual((await readAll(log)).records, records, 'records come back as they were written');
  },
  async 'reads from the start for a place in another epoch'(log) {
    const { epoch } = await log.append(['a', 'b'], NOWHERE);
    for (const position of [1, 99]) {
      const { head, after, records } = await log.read({ epoch: epoch === 1 ? 2 : 1, position });
      checkEqual([head.epoch, after, records], [epoch, 0, ['a', 'b']], 'a foreign place changes nothing');
    }
  },
  async 'starts a new epoch when a reader is ahead of it'(log) {
    const ahead = { ...(await log.append(['a'], NOWHERE)), position: 2 };
    const { head, records } = await log.read(ahead);
    check(head.epoch !== ahead.epoch, 'a rollback ends the epoch');
    checkEqual([head.position, records], [0, []], 'the new log is empty');
    checkEqual((await log.read(ahead)).head.epoch, head.epoch, 'one rollback starts one epoch');
  },
  async 'starts a new epoch when a writer is ahead of it'(log) {
    const ahead = { ...(await log.append(['a'], NOWHERE)), position: 2 };
    const head = await log.append(['b'], ahead);
    check(head.epoch !== ahead.epoch, 'a rollback ends the epoch');
    checkEqual([head.position, (await readAll(log)).records], [1, ['b']], 'the new log holds the append');
  },
  async 'gives a long log in bounded pages'(log) {
    const small = range(Math.min(PAGE_BOUNDS.records + 50, bounds.records - 5)).map(String);
    const large = range(5).map((n) => String(n).repeat(Math.min(PAGE_BOUNDS.bytes / 2.5, bounds.bytes / 20)));
    await log.append(large, await log.append(small, NOWHERE));
    checkEqual((await readAll(log)).records, [...small, ...large], 'the pages add up to the log');
  },
  async 'gives a record that is larger than a page'(log) {
    const record = 'x'.repeat(Math.min(PAGE_BOUNDS.bytes + 1, bounds.bytes / 2));
    await log.append([record, 'next'], NOWHERE);
    checkEqual((await readAll(log)).records, [record, 'next'], 'no record is too large to read');
  },
  'trims to its bound on records, and tells of the gap': (log) => checkTrims(log, bounds.records, 1),
  'trims to its bound on bytes, and tells of the gap': (log) =>
    checkTrims(log, Math.min(200, bounds.records), Math.floor(bounds.bytes / 200)),
  async 'closes before any use, and twice'(log) {
    await log.close();
    await log.close();
  },
});

const sharing: Cases<ChangeLog> = {
  async 'puts the appends of several handles in one order'(log, { another }) {
    const logs = [log, await another(), await another()];
    const pairs = range(30).map((n) => [`${n}a`, `${n}b`]);
    const places = await Promise.all(
      pairs.map((pair, n) => (logs[n % 3] as ChangeLog).append(pair, NOWHERE)),
    );
    const { head, records } = await readAll(log);
    checkEqual(records.length, 60, 'no append is lost or repeated');
    places.forEach(({ epoch, position }, n) => {
      checkEqual(epoch, head.epoch, 'handles that start together agree on the epoch');
      checkEqual(records.slice(position - 2, position), pairs[n], 'an append is atomic');
    });
  },
  async 'outlives its handles'(log, { another }) {
    const { epoch } = await log.append(['a'], NOWHERE);
    await log.close();
    const { head, records } = await readAll(await another());
    checkEqual([head.epoch, records], [epoch, ['a']], 'closing loses nothing');
  },
  async 'wakes another watcher'(log, { another }) {
    const other = await another();
    let wakes = 0;
    other.watch(() => wakes++);
    const { head } = await other.read(NOWHERE);
    // Two wakes, since the first may only say that the watcher has connected.
    const enough = wakes + 2;
    await eventually(() => log.append(['a'], head).then(() => wakes >= enough), 'an append wakes watchers');
  },
  async 'keeps names apart'(log, { stranger }) {
    const { epoch } = await log.append(['a'], NOWHERE);
    const { head, records } = await readAll(await stranger());
    checkEqual(records, [], 'each name has its own log');
    check(head.epoch !== epoch, 'epochs are random');
  },
};

/** Defines the tests that every `ChangeLog` must pass. Give `bounds` if it is opened with smaller ones. */
export function changeLogConformance(
  it: DefineTest,
  open: OpenStore<ChangeLog>,
  { shared = true, bounds = LOG_BOUNDS }: ConformanceOptions & { readonly bounds?: LogBounds } = {},
): void {
  defineCases(it, open, { ...alone(bounds), ...(shared && sharing) });
}
