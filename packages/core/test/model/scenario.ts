import fc from 'fast-check';

export type Path = readonly string[];
export const SCOPES: Path[] = [[], ['acme'], ['acme', 'ann'], ['bolt']];
export const DOCUMENTS = 6;
const INSTANCES = 3;

const upTo = (count: number) => fc.nat(count - 1);
const oneIn = (count: number) => upTo(count).map((n) => n === count - 1);
const of = <const T extends unknown[]>(...values: T) => fc.constantFrom<T[number]>(...values);

const settings = fc.record({
  model: of('small', 'small', 'small', 'large'),
  strategy: of('hybrid', 'hybrid', 'hybrid', 'active', 'versioned', 'ttl'),
  maxChangeLag: of(0, 300, 3000, 30_000, Number.POSITIVE_INFINITY),
  ttl: of(60_000, 4000, Number.POSITIVE_INFINITY),
  staleWhileRevalidate: of(0, 0, 2000, 60_000),
  staleIfError: of(0, 0, 5000),
  refreshAhead: of(0, 0, 2000),
  values: of('copy', 'frozen'),
  /** 0 leaves memory out. */
  memoryEntries: of(2, 1, 4, 0),
  hitsToPromote: of(1, 1, 2),
  concurrency: of(64, 64, 1),
  locks: fc.boolean(),
});

/** `vector` cites its hits and calls `near`, `opaque` says nothing of its sources, `plain` is one document. */
const question = fc.record({
  kind: of('vector', 'vector', 'opaque', 'plain'),
  topic: upTo(3),
  scope: upTo(4),
});

const on = upTo(INSTANCES);
const ask = upTo(4);
const pick = fc.nat(50);
const store = of('log', 'log', 'shared', 'disk');

function step<const Do extends string, T>(
  weight: number,
  name: Do,
  fields: { [K in keyof T]: fc.Arbitrary<T[K]> },
) {
  // A hasty step lets the next one start in the same tick.
  const arbitrary = fc.record({ do: fc.constant(name), hasty: oneIn(5), ...fields });
  return { weight, arbitrary: arbitrary as fc.Arbitrary<{ do: Do; hasty: boolean } & T> };
}

const steps = fc.oneof(
  step(90, 'read', { on, ask, origin: of('answers', 'answers', 'answers', 'holds', 'holds', 'fails') }),
  step(8, 'peek', { on, ask }),
  step(24, 'finishLoad', { pick, fails: oneIn(6) }),
  step(3, 'abort', { pick }),
  step(10, 'edit', {
    on,
    document: upTo(DOCUMENTS),
    removes: oneIn(3),
    angle: upTo(24),
    narrowed: fc.boolean(),
    withVectors: of(true, true, false),
    lagShare: of(0, 0.5, 1),
  }),
  step(2, 'set', { on, ask }),
  step(2, 'delete', { on, ask }),
  step(1, 'expireAll', { on }),
  step(1, 'clear', { on, scope: upTo(4) }),
  step(16, 'wait', { ms: of(1, 20, 150, 300, 700, 1000, 3000, 10_000), frozen: oneIn(4) }),
  step(3, 'restart', { on, settings, crashes: fc.boolean() }),
  step(7, 'break', {
    on,
    store,
    fault: of('down', 'deaf', 'slowRequest', 'slowReply', 'lostReply', 'garbled'),
  }),
  step(6, 'mend', { on }),
  step(8, 'deliver', { pick }),
  step(3, 'replayWrite', { pick }),
  step(1, 'loseLog', { kept: of(0, 0.5, 0.9) }),
  step(1, 'audit', {}),
);

export const scenarios = (maxSteps: number) =>
  fc.record({
    seed: fc.noShrink(fc.nat()),
    indexLag: of(0, 0, 1000),
    logRecords: of(1000, 1000, 3),
    /** As with Redis, where one breaker serves the log and a tier. */
    logSharesBreaker: fc.boolean(),
    questions: fc.array(question, { minLength: 4, maxLength: 4 }),
    instances: fc.array(settings, { minLength: INSTANCES, maxLength: INSTANCES }),
    steps: fc.array(steps, { maxLength: maxSteps, size: 'max' }),
  });

type Drawn<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type Scenario = Drawn<ReturnType<typeof scenarios>>;
export type Step = Drawn<typeof steps>;
export type Settings = Drawn<typeof settings>;
export type Question = Drawn<typeof question>;
