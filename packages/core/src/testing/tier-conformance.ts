import { EPOCH_OFFSET, POSITION_OFFSET, STAMP_BYTES, type Stamp } from '../entry/stamp.js';
import type { Erasure, Tier, TierRecord } from '../tiers/tier.js';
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

const EPOCH = Number.MAX_SAFE_INTEGER;
const at = (position: number, epoch = EPOCH): Stamp => ({ epoch, position });

/** A record whose bytes start with its stamp, and are a view into a larger buffer. */
export function sampleRecord(
  key: string,
  options: Partial<Omit<TierRecord, 'key' | 'bytes'>> & { readonly size?: number } = {},
): TierRecord {
  const { stamp = at(1), tags = [], keepUntil = Infinity, size = 300 } = options;
  const seed = [...key].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65_521, size);
  const bytes = new Uint8Array(3 + STAMP_BYTES + size + 5).subarray(3, -5);
  for (let index = 0; index < bytes.length; index++) bytes[index] = (seed >> (index & 8)) + index;
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  view.setFloat64(EPOCH_OFFSET, stamp.epoch, true);
  view.setFloat64(POSITION_OFFSET, stamp.position, true);
  return { key, bytes, keepUntil, stamp, tags };
}

function* inBatches<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += 256) yield items.slice(start, start + 256);
}

const sameBytes = (answer: Uint8Array | undefined, bytes: Uint8Array) =>
  answer?.length === bytes.length && bytes.every((byte, offset) => byte === answer[offset]);

/** Checks that the tier gives exactly the bytes of `kept`, and nothing for `gone`. */
async function checkHolds(tier: Tier, kept: readonly TierRecord[], gone: readonly TierRecord[] = []) {
  const absent = new Set(gone);
  for (const batch of inBatches([...gone, ...kept])) {
    const answers = await tier.get(batch.map(({ key }) => key));
    checkEqual(answers.length, batch.length, 'get gives one answer for each key');
    for (const [index, record] of batch.entries()) {
      const answer = answers[index];
      if (absent.has(record)) check(answer === undefined, `get gives undefined for ${record.key}`);
      else check(sameBytes(answer, record.bytes), `get gives the bytes last stored for ${record.key}`);
    }
  }
}

async function erase(tier: Tier, erasure: Erasure): Promise<void> {
  let cursor = await tier.erase(erasure);
  for (let steps = 0; cursor !== undefined; steps++) {
    check(steps < 10_000, 'an erasure comes to an end');
    cursor = await tier.erase(erasure, cursor);
  }
}

/** Stores records from around a change at position 10, and checks which of them its erasure takes. */
async function checkStampRule(tier: Tier, erasure: Erasure) {
  const stamped = (key: string, stamp: Stamp) => sampleRecord(key, { stamp, tags: [7] });
  const gone = [stamped('a', at(9)), stamped('b', at(99, EPOCH - 1)), stamped('c', at(0, 0))];
  const kept = [stamped('d', at(10)), stamped('e', at(2 ** 40))];
  await tier.set([...gone, ...kept]);
  await erase(tier, erasure);
  await erase(tier, erasure);
  await checkHolds(tier, kept, gone);
  // Those that stayed must still be found by the next erasure.
  await erase(tier, { ...erasure, before: at(2 ** 41) });
  await checkHolds(tier, [], kept);
}

const storing: Cases<Tier> = {
  async 'answers each key in order, with undefined for a miss'(tier) {
    const records = ['a', 'A', '1', '01', '1.0', '__proto__', '-._'.padEnd(64, 'z')].map((key) =>
      sampleRecord(key),
    );
    await checkHolds(tier, [], records);
    await tier.set(records);
    await checkHolds(tier, [...records.toReversed(), ...records], [sampleRecord('absent')]);
  },
  async 'accepts empty batches'(tier) {
    await tier.set([]);
    checkEqual(await tier.get([]), [], 'no keys get no answers');
  },
  async 'keeps small and large records intact, and leaves the caller’s bytes alone'(tier) {
    const make = () => [0, 1, 6000, 300_000].map((size) => sampleRecord(`size-${size}`, { size }));
    const records = make();
    await tier.set(records);
    await checkHolds(tier, make());
    await checkHolds(tier, records);
  },
  async 'replaces a record'(tier) {
    await tier.set([sampleRecord('a', { size: 5000 })]);
    const next = sampleRecord('a', { size: 10, stamp: at(2) });
    await tier.set([next]);
    await checkHolds(tier, [next]);
  },
  async 'takes calls that overlap'(tier) {
    const records = range(20).map((n) => sampleRecord(`key-${n}`));
    await Promise.all(records.map((record) => tier.set([record]).then(() => checkHolds(tier, [record]))));
  },
  async 'forgets a record at keepUntil'(tier, { clock }) {
    const lasting = [sampleRecord('hour', { keepUntil: clock.now() + 3_600_000.5 }), sampleRecord('ever')];
    const brief = sampleRecord('brief', { keepUntil: clock.now() + 50 });
    await tier.set([...lasting, brief, sampleRecord('past', { keepUntil: clock.now() - 1 })]);
    clock.advance(1000);
    const forgotten = async () => (await tier.get(['brief', 'past'])).every((bytes) => bytes === undefined);
    await eventually(forgotten, 'a record is forgotten after keepUntil');
    await checkHolds(tier, lasting);
  },
  async 'reports what it holds, where it reports at all'(tier) {
    await tier.set([sampleRecord('a'), sampleRecord('b'), sampleRecord('c')]);
    await tier.set([sampleRecord('a')]);
    await erase(tier, { by: 'key', keys: ['c'], before: at(2) });
    const { entries = 2, bytes = 600 } = await tier.usage();
    checkEqual(entries, 2, 'usage counts each record once');
    check(bytes >= 600, 'usage counts at least the bytes of the records');
  },
  async 'closes before any use, and twice'(tier) {
    await tier.close();
    await tier.close();
  },
};

const erasing: Cases<Tier> = {
  'erases by key only what precedes the change': (tier) =>
    checkStampRule(tier, { by: 'key', keys: [...'abcdef'], before: at(10) }),
  'erases by tag only what precedes the change': (tier) =>
    checkStampRule(tier, { by: 'tag', tags: [6, 7], before: at(10) }),
  'erases all, but only what precedes the change': (tier) =>
    checkStampRule(tier, { by: 'all', before: at(10) }),
  async 'leaves other keys and other tags alone'(tier) {
    const top = Number.MAX_SAFE_INTEGER;
    const tagged = (...lists: number[][]) =>
      lists.map((tags) => sampleRecord(`t${tags.join('-')}`, { tags }));
    const gone = [...tagged([0], [1, top], [0, top], [...range(300), 1000]), sampleRecord('named')];
    const kept = tagged([], [1], [top - 1], [2 ** 32], [10, 100]);
    await tier.set([...gone, ...kept]);
    await erase(tier, { by: 'tag', tags: [0, top], before: at(2) });
    await erase(tier, { by: 'key', keys: ['named'], before: at(2) });
    await checkHolds(tier, kept, gone);
  },
  async 'finds a replaced record by its new tags and judges it by its new stamp'(tier) {
    await tier.set([sampleRecord('a', { tags: [1, 2] })]);
    const next = sampleRecord('a', { tags: [2, 3], stamp: at(5) });
    await tier.set([next]);
    await erase(tier, { by: 'tag', tags: [1, 2], before: at(5) });
    await checkHolds(tier, [next]);
    await erase(tier, { by: 'tag', tags: [3], before: at(6) });
    await checkHolds(tier, [], [next]);
  },
  async 'finishes long erasures, past many records that stay'(tier) {
    const groups = range(3).map((group) =>
      range(400).map((n) => sampleRecord(`k${n}-${group}`, { stamp: at(group), tags: [499, n], size: 8 })),
    );
    const [first = [], second = [], third = []] = groups;
    for (const batch of inBatches([...third, ...second, ...first])) await tier.set(batch);
    await erase(tier, { by: 'tag', tags: range(500), before: at(1) });
    await checkHolds(tier, [...second, ...third], first);
    await erase(tier, { by: 'all', before: at(2) });
    await checkHolds(tier, third, second);
  },
  async 'notes how far erasure has come, also across an erasure of all'(tier) {
    checkEqual(await tier.erasedThrough(), undefined, 'nothing is noted at first');
    for (const stamp of [at(3), at(2 ** 40), at(1, 5)]) {
      await tier.finishErasure(stamp);
      await erase(tier, { by: 'all', before: at(2 ** 41) });
      const noted = await tier.erasedThrough();
      checkEqual([noted?.epoch, noted?.position], [stamp.epoch, stamp.position], 'the last note is kept');
    }
  },
};

const sharing: Cases<Tier> = {
  async 'shares records, tags and the erasure note between handles'(tier, { another }) {
    const other = await another();
    const record = sampleRecord('a', { tags: [1] });
    await checkHolds(other, [], [record]);
    await tier.set([record]);
    await checkHolds(other, [record]);
    await erase(other, { by: 'tag', tags: [1], before: at(2) });
    await other.finishErasure(at(2));
    await checkHolds(tier, [], [record]);
    checkEqual((await tier.erasedThrough())?.position, 2, 'the note is shared');
  },
  async 'keeps records and their tags after closing'(tier, { another }) {
    const [kept, gone] = [sampleRecord('a'), sampleRecord('b', { tags: [1] })];
    await tier.set([kept, gone]);
    await tier.close();
    const next = await another();
    await erase(next, { by: 'tag', tags: [1], before: at(2) });
    await checkHolds(next, [kept], [gone]);
  },
  async 'never erases the records of another name'(tier, { stranger }) {
    const other = await stranger();
    const theirs = sampleRecord('theirs', { tags: [1] });
    await other.set([theirs]);
    await erase(tier, { by: 'tag', tags: [1], before: at(2) });
    await erase(tier, { by: 'all', before: at(2) });
    await tier.finishErasure(at(2));
    await checkHolds(other, [theirs]);
    checkEqual(await other.erasedThrough(), undefined, 'each name has its own note');
  },
};

/** Defines the tests that every `Tier` must pass. Open it with room for 4 MB. */
export function tierConformance(it: DefineTest, open: OpenStore<Tier>, options?: ConformanceOptions): void {
  defineCases(it, open, { ...storing, ...erasing, ...(options?.shared !== false && sharing) });
}
