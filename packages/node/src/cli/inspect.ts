import { ArgumentError } from '@ragtier/core';
import {
  type Changes,
  checkScope,
  countFrom,
  DROPPED,
  Entry,
  fraction,
  Ids,
  keyOf,
  keyPrefix,
  NO_SCOPE,
  normalizeQuery,
  PLAIN_PREFIX,
  UNTOUCHED,
  vectorVersion,
  writeParams,
} from '@ragtier/core/backend';
import { nodePlatform } from '../platform.js';
import { type Args, type Command, EXIT } from './command.js';
import {
  DEPLOYMENT_FLAGS,
  isoTime,
  readChanges,
  SCOPE_FLAG,
  scopeFrom,
  withDeployment,
} from './deployment.js';
import { formatBytes, plainValue, table, toJson } from './format.js';
import type { Store } from './stores/store.js';

const STATES = {
  fresh: 'fresh',
  expired: 'expired',
  outdated: 'outdated by a change; served only under a stale option',
  dropped: 'dropped by a change; never served again',
  damaged: 'damaged, or in an unknown format',
  unknown: 'unknown, since the change log is in Redis: pass --redis',
};

const RETRIEVERS = ['retriever', 'vector-retriever'];
const SOURCES = [...RETRIEVERS, 'by-id'];
/** Flags that mean something only beside one of some others. */
const NEEDS = {
  params: RETRIEVERS,
  verbatim: RETRIEVERS,
  version: SOURCES,
  'top-k': ['vector-retriever'],
  'min-overlap': ['vector-retriever'],
};

const oneOfFlags = (flags: string[]) => flags.map((flag) => `--${flag}`).join(' or ');

function keyFrom(args: Args): string {
  const given = scopeFrom(args);
  const scope = given === undefined ? NO_SCOPE : checkScope(given, '--scope');
  const [text] = args.operands;
  if (text === undefined) throw new ArgumentError('Give one key, or --retriever with one query.');
  const [source, another] = SOURCES.filter((flag) => args.has(flag));
  if (another) throw new ArgumentError(`Give --${source} or --${another}, not both.`);
  for (const [flag, needed] of Object.entries(NEEDS)) {
    if (args.has(flag) && !needed.includes(source ?? ''))
      throw new ArgumentError(`--${flag} needs ${oneOfFlags(needed)}.`);
  }
  if (source === undefined) return keyOf(PLAIN_PREFIX, scope, text);
  const name = args.text(source) as string;
  let version = args.text('version');
  if (source === 'by-id') return keyOf(keyPrefix('byId', name, version), scope, text);
  if (source === 'vector-retriever')
    version = vectorVersion(
      version,
      args.checked('top-k', countFrom(1)),
      args.checked('min-overlap', fraction),
    );
  const query = args.has('verbatim') ? text : normalizeQuery(text);
  const params = writeParams(args.has('params') ? args.json('params') : {});
  return keyOf(keyPrefix('retriever', name, version), scope, params + query);
}

function stateOf(entry: Entry, changes: Changes | undefined): keyof typeof STATES {
  const verdict = changes?.judge(entry);
  if (verdict === DROPPED) return 'dropped';
  if (verdict !== undefined && verdict !== UNTOUCHED && verdict < entry.expiresAt) return 'outdated';
  if (Date.now() >= entry.expiresAt) return 'expired';
  return changes ? 'fresh' : 'unknown';
}

async function copyIn({ tier, location, find }: Store, id: string, changes: Changes | undefined) {
  const copy = await find(id);
  if (!copy) return undefined;
  const held = { tier, location, bytes: copy.bytes.length, keptUntil: isoTime(copy.keptUntil) };
  const entry = Entry.parse(id, copy.bytes, nodePlatform);
  if (!entry) return { ...held, state: 'damaged' as const };
  return {
    ...held,
    state: stateOf(entry, changes),
    loadedAt: isoTime(entry.loadedAt),
    expiresAt: isoTime(entry.expiresAt),
    documents: entry.documents ?? null,
    value: plainValue(entry.decode()),
  };
}

type Described = NonNullable<Awaited<ReturnType<typeof copyIn>>>;

function describe(copy: Described): string {
  const rows = [
    ['State', STATES[copy.state]],
    ['Size', formatBytes(copy.bytes)],
    ['Kept until', copy.keptUntil ?? 'room is needed'],
  ];
  if ('value' in copy) {
    const documents = copy.documents ? JSON.stringify(copy.documents) : 'every document';
    rows.push(
      ['Loaded', String(copy.loadedAt)],
      ['Expires', copy.expiresAt ?? 'never'],
      ['Cites', documents],
    );
  }
  return `In ${copy.tier}\n${table([['Where', copy.location], ...rows], 2)}`;
}

export const inspect: Command = {
  summary: 'Show one entry: its tiers, validity, expiry, documents and value',
  usage: [
    'inspect <key> --name <name>',
    'inspect <query> --retriever <name> [--params <json>] --name <name>',
    'inspect <query> --vector-retriever <name> [--params <json>] --name <name>',
    'inspect <id> --by-id <name> --name <name>',
  ],
  details: `Changes nothing. Stored keys are hashes, so the scope, model, version and params must all be those
of the application. Exits with 3 if no tier has the entry. A process's memory cannot be seen from here.`,
  operands: 1,
  flags: {
    retriever: { value: 'name', help: "Look for this retriever's result" },
    'vector-retriever': { value: 'name', help: "Look for this vectorRetriever's result" },
    'by-id': { value: 'name', help: 'Look for a result of this byId' },
    params: { value: 'json', help: `The params, such as '{"topK":5}'` },
    scope: SCOPE_FLAG,
    model: { value: 'name', help: "The cache's model option" },
    version: { value: 'text', help: 'The version option of the retriever or byId' },
    'top-k': { value: 'count', help: "The vectorRetriever's topK option, if it has one" },
    'min-overlap': { value: 'share', help: 'Its similar.minOverlap, if it serves similar questions' },
    verbatim: { help: 'Take the query as it is, for a retriever with its own normalize' },
    ...DEPLOYMENT_FLAGS,
  },
  run(args, surroundings) {
    const key = keyFrom(args);
    return withDeployment(args, surroundings, async ({ name, stores, home }) => {
      const ids = new Ids(nodePlatform, name, args.text('model'));
      const id = ids.of(key);
      const changes = home && (await readChanges(home, ids.modelMark));
      const copies = (await Promise.all(stores.map((store) => copyIn(store, id, changes)))).filter(
        (copy) => copy !== undefined,
      );
      const absentFrom = stores
        .map(({ tier }) => tier)
        .filter((tier) => !copies.some((copy) => copy.tier === tier));
      const data = { name, id, found: copies.length > 0, copies, absentFrom };
      const absent = absentFrom.length > 0 ? [`Not in ${absentFrom.join(' or ')}.`] : [];
      if (!data.found) {
        const own = args.has('vector-retriever') ? '--top-k, --min-overlap, ' : '';
        const hint = `If it should be, check that ${own}--scope, --model, --version and --params match the application's.`;
        return { data, text: `${absent} ${hint}`, exitCode: EXIT.notFound };
      }
      const shown = copies.find((copy) => copy.state === 'fresh') ?? copies.find((copy) => 'value' in copy);
      const value = shown && 'value' in shown ? [`Value in ${shown.tier}\n${toJson(shown.value)}`] : [];
      return { data, text: [...copies.map(describe), ...absent, ...value].join('\n\n') };
    });
  },
};
