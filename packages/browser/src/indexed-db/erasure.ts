import type { Erasure } from '@ragtier/core';
import { coveredBy } from '../covered-by.js';
import type { Catalog } from './catalog.js';
import { digestOf } from './catalog-page.js';

/** Up to this many keys are looked up; for more, going through the catalog reads less. */
const FEW_KEYS = 32;
const DIGESTS_PER_STEP = 512;
const PAGES_PER_STEP = 48;
const DROPS_PER_STEP = 128;

/**
 * Erases from some of the pages after the one given, and gives the last that it did if there may be more.
 * An entry never changes page, so none slips behind the cursor.
 */
export async function eraseStep(
  catalog: Catalog,
  erasure: Erasure,
  after: number,
): Promise<number | undefined> {
  const isCovered = coveredBy(erasure);
  if (erasure.by === 'key' && erasure.keys.length <= FEW_KEYS) {
    await catalog.dropKeys(erasure.keys, isCovered);
    return undefined;
  }

  const digests = await catalog.digestsAfter(after, DIGESTS_PER_STEP);
  const wanted = erasure.by === 'tag' && new Set(digestOf(erasure.tags));
  const suspects = digests.filter(({ tags }) => !wanted || tags.some((tag) => wanted.has(tag)));
  const ids = suspects.slice(0, PAGES_PER_STEP).map(({ id }) => id);
  let dropped = 0;
  for (const page of await Promise.all(ids.map((id) => catalog.page(id)))) {
    if (!page) continue;
    dropped += catalog.drop(page, isCovered);
    if (dropped >= DROPS_PER_STEP) return page.id;
  }
  return suspects.length > ids.length ? ids.at(-1) : digests[DIGESTS_PER_STEP - 1]?.id;
}
