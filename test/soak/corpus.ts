/** What is asked and what is changed. The processes, the tabs and the checker all derive it from numbers. */

export type Random = () => number;

/** A Lehmer generator: plenty for picking faults and questions. */
export function seeded(seed: number): Random {
  const MODULUS = 2 ** 31 - 1;
  let state = 1 + (Math.abs(Math.imul(seed + 1, 0x9e3779b1)) % (MODULUS - 1));
  return () => {
    state = (state * 48_271) % MODULUS;
    return state / MODULUS;
  };
}

export const pick = <T>(items: readonly T[], random: Random): T =>
  items[Math.floor(random() * items.length)] as T;

/** `hybrid` serves stale results while it refreshes, and `active` while the origin is down. */
const READERS = ['active', 'hybrid', 'versioned', 'byId', 'plain'] as const;
const TENANTS = 8;
const QUESTIONS = 6000;
const DOCUMENTS = 1000;

export function questionOf(number: number) {
  const reader = READERS[number % READERS.length] as (typeof READERS)[number];
  const topic = Math.floor(number / (READERS.length * TENANTS));
  const cited = reader === 'byId' ? [topic] : [topic, (number * 7) % DOCUMENTS, (number * 31) % DOCUMENTS];
  // Tenants ask the same queries, so a leak between scopes shows as a wrong value.
  const scope = `tenant-${Math.floor(number / READERS.length) % TENANTS}`;
  return { reader, scope, query: `doc-${topic}`, documents: cited.map((id) => `doc-${id}`) };
}

/** The reverse of `questionOf`, from what a loader is handed. */
export function numberOf(reader: (typeof READERS)[number], query: string, scope: unknown): number {
  const suffix = (text: unknown) => Number(String(text).split('-')[1]);
  return (suffix(query) * TENANTS + suffix(scope)) * READERS.length + READERS.indexOf(reader);
}

/** A few questions are hot and most are cold, so every tier gets hits. */
export const pickQuestion = (random: Random): number => Math.floor(QUESTIONS * random() ** 5);

/** The origin's answer when it had committed `revision` changes. A value given to `set` has minus that. */
export function answerTo(question: number, revision: number) {
  return {
    question,
    revision,
    documents: questionOf(question).documents,
    at: new Date(revision),
    vector: Float32Array.of(question, revision),
    text: `${question} → ${revision}; `.repeat(20 + (question % 100)),
  };
}

export type Answer = ReturnType<typeof answerTo>;

export function isIntact(value: Answer | undefined, question: number): value is Answer {
  if (typeof value?.revision !== 'number') return false;
  const right = answerTo(question, value.revision);
  return (
    value.question === question &&
    value.text === right.text &&
    String(value.documents) === String(right.documents) &&
    value.at instanceof Date &&
    +value.at === +right.at &&
    value.vector instanceof Float32Array &&
    String(value.vector) === String(right.vector)
  );
}

const CHANGE_WEIGHTS = {
  updated: 300,
  removed: 120,
  delete: 300,
  set: 100,
  added: 8,
  clearScope: 5,
  expireAll: 1,
  clear: 1,
};

export interface Change {
  readonly kind: keyof typeof CHANGE_WEIGHTS;
  /** It is aimed at this question's key, scope or first document. */
  readonly question: number;
  readonly revision: number;
}

const KINDS = Object.entries(CHANGE_WEIGHTS).flatMap(([kind, weight]) => new Array(weight).fill(kind));

export function pickChange(random: Random, revision: number): Change {
  const kind: Change['kind'] = pick(KINDS, random);
  const question = pickQuestion(random);
  const among = (reader: (typeof READERS)[number]) =>
    question - (question % READERS.length) + READERS.indexOf(reader);
  if (kind === 'set') return { kind, question: among('plain'), revision };
  if (kind === 'updated' || kind === 'removed') {
    // Edits in every scope would leave `hybrid` and `versioned` with no hit to check.
    const { reader, query } = questionOf(question);
    return { kind, question: numberOf(reader, query, `tenant-${revision % 2}`), revision };
  }
  const hasNoDelete = kind === 'delete' && questionOf(question).reader === 'byId';
  return { kind, question: hasNoDelete ? among('active') : question, revision };
}
