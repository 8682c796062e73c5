import { existsSync } from 'node:fs';
import { ArgumentError, memoryChangeLog, type Scope } from '@ragtier/core';
import { Changes, checkScope, messageOf, systemClock } from '@ragtier/core/backend';
import { nodePlatform } from '../platform.js';
import { sqlitePath } from '../sqlite/settings.js';
import type { Args, Command, Surroundings } from './command.js';
import { type FileStore, openFile } from './stores/file.js';
import { openRedisStore, type RedisStore } from './stores/redis.js';
import type { Store } from './stores/store.js';

export const DEPLOYMENT_FLAGS: Command['flags'] = {
  name: { value: 'name', help: "The cache's name; a file knows its own" },
  redis: { value: 'url', help: 'Its Redis, or any node of its Cluster. Default: $REDIS_URL' },
  'key-prefix': { value: 'text', help: "The keyPrefix of the application's Redis client" },
  standalone: { help: 'The application reaches a Cluster through a plain client' },
  sqlite: { value: 'path', help: 'Its file. Default: .ragtier/<name>.sqlite, if that exists' },
};

export const SCOPE_FLAG = { value: 'scope', help: `A scope: acme, or a path as JSON: '["acme","ann"]'` };

export function scopeFrom(args: Args): Scope | undefined {
  const text = args.text('scope');
  return text === undefined
    ? undefined
    : checkScope(text.startsWith('[') ? args.json('scope') : text, '--scope').given;
}

export interface Deployment {
  readonly name: string;
  readonly redis: RedisStore | undefined;
  readonly file: FileStore | undefined;
  /** Fastest first. */
  readonly stores: readonly Store[];
  /** Where the change log is. Missing if that is a Redis which was not given. */
  readonly home: Store | undefined;
}

async function findFile(args: Args): Promise<FileStore | undefined> {
  const name = args.text('name');
  const usual = name === undefined ? undefined : sqlitePath(name);
  const path = args.text('sqlite') ?? (usual && existsSync(usual) ? usual : undefined);
  return path === undefined ? undefined : openFile(path);
}

/** The Redis to use beside the file. A change in the wrong log would seem to work and reach nobody. */
function redisUrlFor(file: FileStore | undefined, args: Args, env: Surroundings['env']): string | undefined {
  const url = args.text('redis') ?? (env.REDIS_URL || undefined);
  if (file?.home !== 'sqlite' || url === undefined) return url;
  if (args.has('redis') !== args.has('sqlite')) return args.text('redis');
  throw new ArgumentError(
    `${file.location} belongs to a cache that runs without Redis, yet ${args.has('redis') ? '--redis is given' : 'REDIS_URL is set'}. ` +
      'Pass either --sqlite or --redis, to say which is meant.',
  );
}

/** Runs `work` on the cache that the flags name. It must exist already. */
export async function withDeployment<T>(
  args: Args,
  { env }: Surroundings,
  work: (deployment: Deployment) => Promise<T>,
): Promise<T> {
  const found = await findFile(args);
  let redis: RedisStore | undefined;
  try {
    const name = args.text('name') ?? found?.name;
    if (found && found.name !== name) {
      throw new Error(
        `${found.location} belongs to the cache named ${JSON.stringify(found.name)}, not ${JSON.stringify(name)}.`,
      );
    }
    const url = redisUrlFor(found, args, env);
    if (url !== undefined) {
      const source = args.has('redis') ? '--redis' : 'REDIS_URL';
      redis = await openRedisStore(
        { url, source, keyPrefix: args.text('key-prefix'), standalone: args.has('standalone') },
        name,
      );
    }
    if (name === undefined) throw new ArgumentError('Say which cache, with --name or --sqlite.');
    if (!redis && !found) {
      throw new Error(
        `There is no file ${sqlitePath(name)}. Check --name, or pass --sqlite or --redis (or set REDIS_URL).`,
      );
    }
    const file = redis && found?.home === 'sqlite' ? undefined : found;
    const stores = [redis, file].filter((store) => store !== undefined);
    return await work({ name, redis, file, stores, home: file?.home === 'sqlite' ? file : redis });
  } finally {
    await Promise.all([found?.close(), redis?.close()]);
  }
}

/** Reads the whole log as a new instance would, and gives what that instance would know. */
export async function readChanges(
  home: Store,
  modelMark: string,
  listener?: Parameters<Changes['subscribe']>[0],
): Promise<Changes> {
  // An unsound log is about to be replaced by an empty one, under which no stored entry is valid.
  const empty = memoryChangeLog();
  let failure: unknown;
  const read: typeof empty.read = (known) =>
    home.readLog(known).then(
      (page) => page ?? empty.read(known),
      (error) => {
        failure = error;
        throw error;
      },
    );
  const settings = {
    maxChangeLag: Infinity,
    indexLag: 0,
    modelMark,
    clock: systemClock,
    platform: nodePlatform,
  };
  const changes = new Changes({ ...empty, read }, undefined, settings);
  if (listener) changes.subscribe(listener);
  const isCurrent = await changes.follower.catchUp();
  changes.follower.close();
  if (!isCurrent) throw new Error(`Could not read the change log: ${messageOf(failure)}`);
  return changes;
}

/** For JSON: `null` stands for never. */
export const isoTime = (time: number): string | null => new Date(time).toJSON();
