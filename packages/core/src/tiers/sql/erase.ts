import { precedes } from '../../entry/stamp.js';
import type { Erasure } from '../tier.js';
import type { Sql } from './driver.js';
import { SEGMENT } from './schema.js';
import { STEP, TIME_SLICE, WORK_SQL } from './work.js';

type Candidate = [id: number, epoch: number, position: number, work: number, ...tags: string[]];

const LOOK_WORK = 1000;
const SEEK_WORK = 200;
/** With more tags than this, reading a segment's rows is cheaper than a seek for each tag. */
const MOST_SEEKS = 1000;

const CANDIDATES = `SELECT id, epoch, position, ${WORK_SQL} FROM entries WHERE id >= ? AND`;
const BY_KEY = `${CANDIDATES} key IN (SELECT value FROM json_each(?)) ORDER BY +id`;
const BY_TAG = `${CANDIDATES} id IN (
  SELECT entry FROM tags WHERE segment = ? AND tag IN (SELECT value FROM json_each(?))
) ORDER BY id`;
const WITH_TAGS = `SELECT id, epoch, position, ${WORK_SQL}, tags FROM entries WHERE id >= ? AND id < ? ORDER BY id`;
const ALL = `${CANDIDATES} id < ? ORDER BY id`;

/** Made once for all the steps of an erasure. */
const tagSets = new WeakMap<readonly number[], ReadonlySet<number>>();

function hasAnyOf(tags: readonly number[]): (row: Candidate) => boolean {
  const wanted = tagSets.get(tags) ?? new Set(tags);
  tagSets.set(tags, wanted);
  return ([, , , , own]) => {
    try {
      return (JSON.parse(String(own)) as number[]).some((tag) => wanted.has(tag));
    } catch {
      // A damaged row could have had any tag.
      return true;
    }
  };
}

/** Erases in order of id, from `from` on, for one step. Gives the id to go on from, if any. */
export function eraseStep(sql: Sql, erasure: Erasure, from: number): number | undefined {
  let work = 0;
  const sliceEnd = performance.now() + TIME_SLICE;
  const isSpent = () => work >= STEP || performance.now() > sliceEnd;

  function eraseAmong(candidates: Candidate[]): number | undefined {
    for (const [id, epoch, position, cost] of candidates) {
      const covered = precedes({ epoch, position }, erasure.before);
      if (covered) sql.run('DELETE FROM entries WHERE id = ?', id);
      work += covered ? cost : LOOK_WORK;
      if (isSpent()) return id + 1;
    }
    return undefined;
  }

  if (erasure.by === 'key') return eraseAmong(sql.run(BY_KEY, from, JSON.stringify(erasure.keys)));

  const tags = erasure.by === 'tag' ? erasure.tags : [];
  const scans = tags.length > MOST_SEEKS;
  const list = scans ? '' : JSON.stringify(tags);
  const candidates = (first: number, segment: number, end: number): Candidate[] => {
    if (erasure.by === 'all') return sql.run(ALL, first, end);
    if (!scans) return sql.run(BY_TAG, first, segment, list);
    return sql.run<Candidate>(WITH_TAGS, first, end).filter(hasAnyOf(tags));
  };
  let next = from;
  do {
    const first = sql.number('SELECT min(id) FROM entries WHERE id >= ?', next);
    if (first === 0) return undefined;
    // A damaged tree can answer out of order; `next` must grow all the same.
    const segment = Math.floor(Math.max(first, next) / SEGMENT);
    next = (segment + 1) * SEGMENT;
    const stoppedAt = eraseAmong(candidates(first, segment, next));
    if (stoppedAt !== undefined) return stoppedAt;
    work += 4 * LOOK_WORK + Math.min(tags.length, MOST_SEEKS) * SEEK_WORK;
  } while (!isSpent());
  return next;
}
