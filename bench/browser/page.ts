// The timed steps, inside the page.
import type { Figures } from '../harness/case.ts';
import type { Corpus } from '../harness/corpus.ts';
import { inWaves, range, throughput, timed } from '../harness/timing.ts';
import { type Chunk, documentId, flat, pick, searchResults, type Workload } from '../harness/workload.ts';
import { cites, type OpenStore, type Store } from './store.ts';

/** The side's own module. It stands where a site puts ragtier, so that a peer's page does not load ours. */
declare const ragtier: { open: OpenStore };

const ENTRIES = 5000;
let workload: Workload<Chunk[]>;
let keys: string[];
let rounds = 0;

function check(holds: unknown, problem: string): void {
  if (!holds) throw new Error(problem);
}

async function expectStored(store: Store, expected: readonly string[]): Promise<void> {
  await inWaves(expected.length, async (n) => {
    const key = pick(expected, n);
    const isRight = JSON.stringify(await store.get(key)) === JSON.stringify(workload.answer(key));
    check(isRight, `"${key}" is missing or wrong.`);
  });
}

async function opened<Result>(use: (store: Store) => Promise<Result>, ...where: Parameters<OpenStore>) {
  const store = ragtier.open(...where);
  await store.get('opens the database');
  const result = await use(store);
  await store.cache?.close();
  return result;
}

/** Notes the longest gap between a timer's ticks, which come 4 ms apart on an idle page. */
async function watched<Result>(stalls: number[], work: () => Promise<Result>): Promise<Result> {
  let last = performance.now();
  const tick = () => {
    const now = performance.now();
    stalls.push(now - last);
    last = now;
  };
  const timer = setInterval(tick, 1);
  const result = await work();
  clearInterval(timer);
  tick();
  return result;
}

/** Ours fills as applications do, through a loader, unless `bySet`. Each `set` also goes into the change log. */
const store = ({ cache, set }: Store, wanted: readonly string[], bySet = false) =>
  inWaves(wanted.length, async (n) => {
    const key = pick(wanted, n);
    const value = workload.answer(key);
    await (cache && !bySet ? cache.getOrLoad(key, () => value) : set(key, value));
    await cache?.flush();
  });

function timeWrites(count: number, atOnce: boolean, stalls: number[]) {
  const name = `writes-${rounds}-${count}`;
  const written = keys.slice(0, count);
  const entries = written.map((key) => [key, workload.answer(key)] as const);
  return opened(async ({ set, cache }) => {
    async function write() {
      if (atOnce) await Promise.all(entries.map((entry) => set(...entry)));
      else for (const entry of entries) await set(...entry);
      await cache?.flush();
    }
    const value = await watched(stalls, () => timed(write));
    await opened((witness) => expectStored(witness, written.toReversed()), name, 'indexedDB');
    return { value };
  }, name);
}

function timeHits(tier: 'sqlJs' | 'indexedDB', ms: number, stalls: number[]) {
  // More than the tier keeps on the page while its worker starts.
  const wanted = range(600).map((n) => pick(keys, n * 7));
  return opened(
    async (side) => {
      const elsewhere = () => {
        const { hits = 0, misses = 0, hitsByTier } = side.cache?.stats() ?? {};
        return hits + misses - (hitsByTier?.[tier] ?? 0);
      };
      let before: number;
      let passes = 0;
      do {
        check(passes++ < 200, `The entries never settled in ${tier}.`);
        before = elsewhere();
        await expectStored(side, wanted);
        await side.cache?.flush();
      } while (elsewhere() > before);
      const rate = await watched(stalls, () => throughput((n) => side.get(pick(wanted, n)))(ms));
      check(elsewhere() === before, `Some hits did not come from ${tier}.`);
      return rate;
    },
    'main',
    tier,
  );
}

function timeErasure(stalls: number[]) {
  const id = documentId(rounds);
  const citing = keys.filter((key) => cites(workload.answer(key), id));
  return opened(async (side): Promise<Figures> => {
    const { erase } = side;
    if (!erase) return {};
    const value = await watched(stalls, () => timed(() => erase(id)));
    for (const key of citing) check(!(await side.get(key)), `"${key}" was not erased.`);
    await store(side, citing, true);
    return { erase: { value } };
  }, 'main');
}

export async function prepare(corpus: Corpus): Promise<void> {
  workload = searchResults(corpus);
  keys = ['0', ...flat(range(ENTRIES - 1, 1).map(workload.keyOf))];
  await opened((side) => store(side, keys), 'main', 'indexedDB');
  await opened((side) => store(side, keys, true), 'written', 'indexedDB');
}

export async function round(ms: number, hasWorker: boolean): Promise<Figures> {
  rounds++;
  const [writeStalls, readStalls]: [number[], number[]] = [[], []];
  const indexedDB = await timeHits('indexedDB', ms, readStalls);
  return {
    indexedDB,
    worker: hasWorker ? await timeHits('sqlJs', ms, readStalls) : indexedDB,
    ...(await timeErasure(readStalls)),
    writes: await timeWrites(1000, true, writeStalls),
    singleWrites: await timeWrites(100, false, writeStalls),
    writeStall: { value: Math.max(...writeStalls) },
    readStall: { value: Math.max(...readStalls) },
  };
}

/** Milliseconds since navigation began. */
export async function firstHit(name: string): Promise<number> {
  const value = (await ragtier.open(name).get('0')) as Chunk[] | undefined;
  const time = performance.now();
  check(value?.length === 10, 'The first read missed.');
  return time;
}
