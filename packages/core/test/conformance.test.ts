import { type Erasure, precedes, type Tier, type TierRecord } from '@ragtier/core';
import { type OpenStore, tierConformance } from '@ragtier/core/testing';
import { describe, expect, it } from 'vitest';

const covers = (erasure: Erasure, { key, tags, stamp }: TierRecord) =>
  precedes(stamp, erasure.before) &&
  (erasure.by === 'all' ||
    (erasure.by === 'key' ? erasure.keys.includes(key) : erasure.tags.some((tag) => tags.includes(tag))));

/** The plainest tier that keeps the contract, with some methods swapped by `spoil`. */
const mapTier =
  (spoil: (sound: Tier) => Partial<Tier> = () => ({})): OpenStore<Tier> =>
  ({ clock }) => {
    const records = new Map<string, TierRecord>();
    let noted: Erasure['before'] | undefined;
    const live = (record?: TierRecord) => (record && record.keepUntil > clock.now() ? record : undefined);
    const sound: Tier = {
      name: 'map',
      get: async (keys) => keys.map((key) => live(records.get(key))?.bytes),
      async set(batch) {
        for (const record of batch) records.set(record.key, record);
      },
      async erase(erasure) {
        for (const record of records.values()) if (covers(erasure, record)) records.delete(record.key);
        return undefined;
      },
      async finishErasure(through) {
        noted = through;
      },
      erasedThrough: async () => noted,
      usage: async () => ({ entries: records.size }),
      async close() {},
    };
    return { ...sound, ...spoil(sound) };
  };

async function failures(open: OpenStore<Tier>, shared = false) {
  const runs: Promise<string>[] = [];
  const outcome = (title: string, run: () => Promise<void>) =>
    run().then(
      () => '',
      () => title,
    );
  tierConformance((title, run) => runs.push(outcome(title, run)), open, { shared });
  return (await Promise.all(runs)).join('\n');
}

describe('a sound tier', () => tierConformance(it, mapTier(), { shared: false }));

describe('the tier suite fails a tier that', () => {
  const rewriting = (change: (record: TierRecord) => Partial<TierRecord>) => (tier: Tier) => ({
    set: (records: readonly TierRecord[]) => tier.set(records.map((one) => ({ ...one, ...change(one) }))),
  });
  it.each<[string, (sound: Tier) => Partial<Tier>, string]>([
    ['leaves misses out', (t) => ({ get: async (keys) => (await t.get(keys)).filter(Boolean) }), 'in order'],
    ['stores a view’s whole buffer', rewriting((r) => ({ bytes: new Uint8Array(r.bytes.buffer) })), 'intact'],
    ['rounds tags to 32 bits', rewriting((r) => ({ tags: r.tags.map((tag) => tag >>> 0) })), 'other tags'],
    ['erases whatever the stamp', rewriting(() => ({ stamp: { epoch: 0, position: 0 } })), 'precedes'],
    ['never ends an erasure', () => ({ erase: async () => 'more' }), 'long erasures'],
    ['forgets its note', () => ({ erasedThrough: async () => undefined }), 'how far erasure'],
  ])('%s', async (_, spoil, title) => {
    expect(await failures(mapTier(spoil))).toContain(title);
  });

  it('claims to be shared and is not', async () => {
    expect(await failures(mapTier(), true)).toContain('between handles');
  });
});
