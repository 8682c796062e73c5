import type { TierRecord } from '../tier.js';

/** What one synchronous step may do, in bytes written or their equal in time: a few milliseconds. */
export const STEP = 2 ** 20;
/** Work that has to wait for the disk costs far more, so a step also ends after this many ms. */
export const TIME_SLICE = 5;

const ROW_WORK = 2048;
const TAG_WORK = 500;

/** The work of deleting a row of `entries`. A tag is about 17 characters. */
export const WORK_SQL = `${ROW_WORK} + ifnull(length(bytes) + length(tags) * ${Math.round(TAG_WORK / 17)}, 0)`;

/** Cuts a batch into steps that neither take long nor displace much of a small store. */
export function* splitIntoSteps(records: readonly TierRecord[], maxBytes: number): Generator<TierRecord[]> {
  const limit = Math.min(STEP, maxBytes / 8);
  let step: TierRecord[] = [];
  let work = 0;
  for (const record of records) {
    step.push(record);
    work += ROW_WORK + record.bytes.length + record.tags.length * TAG_WORK;
    if (work < limit) continue;
    yield step;
    step = [];
    work = 0;
  }
  if (step.length > 0) yield step;
}
