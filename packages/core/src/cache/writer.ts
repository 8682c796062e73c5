import type { Change, DocumentChangeKind } from '../changes/change.js';
import type { Changes } from '../changes/changes.js';
import { scopePath } from '../changes/subjects.js';
import { UNTOUCHED } from '../entry/entry.js';
import { fingerprint } from '../entry/fingerprint.js';
import { digestOf, type Ids } from '../entry/keys.js';
import { type CheckedScope, checkScope, type Scope } from '../entry/scope.js';
import { unitVector, type Vector } from '../entry/vectors.js';
import { chunks } from '../support/async.js';
import type { Clock } from '../support/clock.js';
import { limits } from '../support/limits.js';
import { type Check, checkOptions, refuse, withinLimit } from '../support/options.js';
import type { Platform } from '../support/platform.js';
import type { Stack } from '../tiers/stack.js';
import { documentId, listOf } from './entry-options.js';
import type { Question } from './request.js';
import type { Results } from './results.js';

export interface ScopeOption {
  scope?: Scope;
}

export interface DocumentChangeOptions {
  /** Narrows the change to this scope, those below it and those above it. Citations apply everywhere. */
  scope?: Scope;
  /** Every vector that the change puts into the index. Only results that one could enter are then outdated. */
  vectors?: readonly Vector[];
}

export interface WriterParts {
  readonly stack: Stack;
  readonly changes: Changes;
  readonly results: Results;
  readonly ids: Ids;
  readonly clock: Clock;
  readonly platform: Platform;
  checkOpen(): void;
}

const IDS_PER_RECORD = 5000;
/** A change with more numbers than this in its vectors goes without them, and so reaches every result. */
const VECTOR_NUMBERS_PER_CHANGE = 100_000;

const vectors: Check<Float32Array[] | undefined> = (value, name) => {
  if (!Array.isArray(value)) refuse(name, 'a list of vectors', value);
  let numbers = 0;
  const units: Float32Array[] = [];
  for (const vector of value) {
    const unit = unitVector(vector, `Each of ${name}`);
    numbers += unit.length;
    if (numbers > VECTOR_NUMBERS_PER_CHANGE) return undefined;
    units.push(unit);
  }
  return units.length > 0 ? units : undefined;
};

/** Every call that changes what the cache may serve. Each resolves once its change is in the log. */
export class Writer {
  constructor(private readonly parts: WriterParts) {}

  async set(question: Question, value: unknown): Promise<void> {
    const { results, ids, changes, stack, clock } = this.parts;
    const id = ids.of(question.key);
    const bytes = results.fromSet(question, value);
    const entry = results.stamp(id, bytes, await this.#make({ kind: 'set', key: digestOf(id) }));
    // 1. two sets of one key are made; 2. the second lands; 3. the first would replace it.
    if (changes.judge(entry) === UNTOUCHED && entry.keepUntil > clock.now()) {
      stack.mover.placeNew(question.key, entry, false);
    }
  }

  async delete(key: string): Promise<void> {
    await this.#make({ kind: 'delete', key: digestOf(this.parts.ids.of(key)) });
  }

  async expireAll(): Promise<void> {
    await this.#make({ kind: 'expireAll' });
  }

  async clear(options: unknown): Promise<void> {
    await this.#make({
      kind: 'clear',
      scope: this.#path(checkOptions(options, { scope: checkScope }).scope),
    });
  }

  async documents(kind: DocumentChangeKind, idOrIds: unknown, options: unknown): Promise<void> {
    const checked = checkOptions(options, { scope: checkScope, ...(kind !== 'removed' && { vectors }) });
    const ids = listOf(idOrIds);
    withinLimit(`documents.${kind}()`, ids.length, limits.idsPerChange, 'ids');
    const documents = Array.from(ids, (id) => fingerprint(documentId(id, 'A document id')));
    const scope = this.#path(checked.scope);
    const near = checked.vectors && { vectors: checked.vectors, model: this.parts.ids.modelMark };
    await Promise.all(
      Array.from(chunks(documents, IDS_PER_RECORD), (part) =>
        this.#make({ kind, documents: part, scope, ...near }),
      ),
    );
  }

  #path(scope: CheckedScope | undefined): number[] | undefined {
    return scope && scopePath(scope, this.parts.platform);
  }

  #make(change: Omit<Change, 'at'>) {
    this.parts.checkOpen();
    return this.parts.changes.make({ ...change, at: this.parts.clock.now() });
  }
}
