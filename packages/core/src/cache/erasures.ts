import type { Change } from '../changes/change.js';
import { clearsEverything, subjectsOfChange } from '../changes/subjects.js';
import type { Stamp } from '../entry/stamp.js';
import { chunks } from '../support/async.js';
import type { Erasure } from '../tiers/tier.js';

const LIST_LENGTH = 500;
/** Each erasure by tag is a pass over a tier's index, so more than this many are merged into one. */
const SEPARATE_PASSES = 8;

/** A replaced value is left to be overwritten, and an outdated one may still serve a stale window. */
export const callsForErasure = ({ kind }: Change): boolean =>
  kind === 'delete' || kind === 'updated' || kind === 'removed' || kind === 'clear';

/** What the tiers must erase for a run of changes, oldest first, where `placeOf` gives each one's place. */
export function erasuresFor(
  changes: readonly Change[],
  placeOf: (index: number) => Stamp,
  modelMark: string,
  listLength = LIST_LENGTH,
): Erasure[] {
  const erasures: Erasure[] = [];
  const covered = new Set<number>();
  let passes: { tags: number[]; before: Stamp }[] = [];
  // Newest first, since a later erasure covers every earlier one of the same subject.
  for (let i = changes.length - 1; i >= 0; i--) {
    const change = changes[i] as Change;
    if (!callsForErasure(change)) continue;
    const before = placeOf(i);
    if (clearsEverything(change)) {
      erasures.unshift({ by: 'all', before });
      break;
    }
    if (change.key) erasures.push({ by: 'key', keys: [change.key + modelMark], before });
    const tags = subjectsOfChange(change).drops.filter((tag) => !covered.has(tag) && covered.add(tag));
    if (tags.length > 0) passes.push({ tags, before });
  }
  // This also takes results that were reloaded between those changes, which costs only hits.
  if (passes[0] && passes.length > SEPARATE_PASSES)
    passes = [{ tags: [...covered], before: passes[0].before }];
  for (const { tags: all, before } of passes) {
    for (const tags of chunks(all, listLength)) erasures.push({ by: 'tag', tags, before });
  }
  return erasures;
}
