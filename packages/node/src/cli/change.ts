import { accessSync, constants } from 'node:fs';
import { ArgumentError, type Cache, type Scope } from '@ragtier/core';
import { engineOf, messageOf } from '@ragtier/core/backend';
import { createCache } from '../create-cache.js';
import type { Answer, Args, Command, Surroundings } from './command.js';
import { DEPLOYMENT_FLAGS, type Deployment, SCOPE_FLAG, scopeFrom, withDeployment } from './deployment.js';
import { formatCount, oneLine } from './format.js';

interface Plan {
  readonly change: object;
  /** What has happened once it is made. */
  readonly summary: string;
  make(cache: Cache, name: string): Promise<unknown>;
}

/** Joins the deployment as one more instance, through the store that holds its log and no other. */
function join({ name, redis, file, home }: Deployment): Cache {
  if (redis) return createCache({ name, memory: false, redis: redis.settings, sqlite: false });
  if (!home) {
    throw new ArgumentError(
      `The change log of ${file?.location} is in Redis, so a change made in the file would reach nobody. Pass --redis, or set REDIS_URL.`,
    );
  }
  accessSync(home.location, constants.W_OK);
  // The application's own bound is not known here, and a lower one would evict its entries.
  return createCache({
    name,
    memory: false,
    sqlite: { path: home.location, maxBytes: Number.MAX_SAFE_INTEGER },
  });
}

function carryOut(plan: Plan, args: Args, surroundings: Surroundings): Promise<Answer> {
  return withDeployment(args, surroundings, async (deployment) => {
    const { name, home } = deployment;
    const cache = join(deployment);
    const troubles: unknown[] = [];
    cache.on('error', ({ error }) => troubles.push(error));
    try {
      await plan.make(cache, name);
      // A cache whose file cannot be opened goes on alone, which here would be a change that nobody sees.
      if (engineOf(cache).changes.follower.log.name !== home?.tier) {
        throw new Error(`Nothing was changed. ${messageOf(troubles[0])}`);
      }
      troubles.length = 0;
      surroundings.progress('Erasing');
      await cache.flush().catch((error) => troubles.push(error));
      if (troubles.length > 0) {
        throw new Error(
          `The change is in force, but erasure is unfinished; running instances will finish it. ${messageOf(troubles[0])}`,
        );
      }
    } finally {
      await cache.close();
    }
    const text = oneLine(
      `${plan.summary} in cache ${JSON.stringify(name)} (${home.tier}: ${home.location}).`,
    );
    return { data: { name, ...plan.change, loggedIn: home.tier, location: home.location }, text };
  });
}

const clearScope = (scope: Scope): Plan => ({
  change: { cleared: 'scope', scope },
  summary: `Dropped the scope ${JSON.stringify(scope)} and those below it`,
  make: (cache) => cache.clear({ scope }),
});

const KINDS = ['removed', 'updated', 'added'] as const;

function invalidation(args: Args): Plan {
  const scope = scopeFrom(args);
  const kinds = KINDS.filter((kind) => args.has(kind));
  if (args.has('all')) {
    if (scope || kinds.length > 0) throw new ArgumentError('--all goes with no document and no scope.');
    return {
      change: { outdated: 'all' },
      summary: 'Outdated everything',
      make: (cache) => cache.expireAll(),
    };
  }
  if (kinds.length === 0) {
    if (scope) return clearScope(scope);
    throw new ArgumentError('Say what changed, with --added, --updated, --removed, --scope or --all.');
  }
  return {
    change: { ...Object.fromEntries(kinds.map((kind) => [kind, args.list(kind)])), scope },
    summary: `Logged documents (${kinds.map((kind) => `${formatCount(args.list(kind).length)} ${kind}`).join(', ')})`,
    make: (cache) =>
      Promise.all(kinds.map((kind) => cache.documents[kind](args.list(kind), scope ? { scope } : {}))),
  };
}

export const invalidate: Command = {
  summary: 'Tell a running cache that documents, a scope or everything changed',
  usage: [
    'invalidate --updated <id> [--removed <id>] [--added <id>] [--scope <scope>] --name <name>',
    'invalidate --scope <scope> --name <name>',
    'invalidate --all --name <name>',
  ],
  details: `Every instance follows, as it does cache.documents.updated() and the like. Repeat a flag for more ids.
With documents, --scope narrows the change. Alone, it drops that scope and those below it.`,
  operands: 0,
  flags: {
    added: { value: 'id', repeats: true, help: 'A document was added' },
    updated: { value: 'id', repeats: true, help: 'A document was updated' },
    removed: { value: 'id', repeats: true, help: 'A document was removed' },
    scope: SCOPE_FLAG,
    all: { help: 'Outdate everything, as cache.expireAll() does' },
    ...DEPLOYMENT_FLAGS,
  },
  run: (args, surroundings) => carryOut(invalidation(args), args, surroundings),
};

function clearing(args: Args): Plan {
  const scope = scopeFrom(args);
  if (args.has('all') === (scope !== undefined))
    throw new ArgumentError('Give either --scope, or --all with --confirm.');
  if (scope) return clearScope(scope);
  return {
    change: { cleared: 'all' },
    summary: 'Dropped everything',
    async make(cache, name) {
      if (args.text('confirm') === name) return cache.clear();
      throw new ArgumentError(
        `This drops all of ${JSON.stringify(name)}, and sends every request to the origin. To go on, give that name to --confirm.`,
      );
    },
  };
}

export const clear: Command = {
  summary: 'Drop and erase one scope, or everything',
  usage: ['clear --scope <scope> --name <name>', 'clear --all --confirm <name> --name <name>'],
  details: `Every instance follows, as it does cache.clear(). With Redis, each host erases its own file: at once
if it is running, or else when it next starts.`,
  operands: 0,
  flags: {
    scope: SCOPE_FLAG,
    all: { help: 'Everything; needs --confirm' },
    confirm: { value: 'name', help: "The cache's name, once more" },
    ...DEPLOYMENT_FLAGS,
  },
  run: (args, surroundings) => carryOut(clearing(args), args, surroundings),
};
