import { createHash } from 'node:crypto';
import { fingerprint } from '@ragtier/core/backend';
import type { Target } from './client.js';

/** Holds the version of the layout: every name below, and what is stored under it. */
const ROOT = 'ragtier:1:';

/** Hash tags whose slots lie about 1,024 apart, so that each master of a Cluster gets its share. */
const SHARD_TAGS = '18 5x dj 3r d2 pv uh iy ly h9 uv q6 9s 5f dt ha'.split(' ');

/** Text with no brace, colon or glob character, which differs for any two names. */
function escapeName(name: string): string {
  const escaped = name.replace(/[^\w.-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  // The name is part of every key, so a long one would cost memory and time.
  return escaped.length <= 64 ? escaped : `~${createHash('sha256').update(escaped).digest('base64url')}`;
}

/** The names of one cache's keys and channels. A shard is the prefix of a group of keys that share a slot. */
export class Layout {
  /** The prefix of all but entries and their index. */
  readonly home: string;
  readonly shards: readonly string[];
  /** How many parts each shard's index has. More make an erasure read less, and a write call more. */
  readonly buckets: number;
  /** Matches the entries of every shard. */
  readonly entryPattern: string;
  readonly #database: number;

  constructor(name: string, { isCluster, keyPrefix, database }: Target) {
    const root = keyPrefix + ROOT;
    const escaped = escapeName(name);
    const shard = (prefix: string, tag: string) =>
      isCluster ? `${prefix}${escaped}:{${tag}}:` : `${prefix}{${escaped}}:`;
    this.home = `${root}{${escaped}}:`;
    this.shards = isCluster ? SHARD_TAGS.map((tag) => shard(root, tag)) : [this.home];
    this.buckets = isCluster ? 4 : 32;
    this.entryPattern = entryName(shard(root.replace(/[*?[\]\\]/g, '\\$&'), '??'), '*');
    this.#database = database;
  }

  shardOf(key: string): string {
    const { shards } = this;
    return shards[shards.length === 1 ? 0 : fingerprint(key) % shards.length] as string;
  }

  /** The shard of a name that `entryPattern` matched. */
  shardHolding(entry: string): string {
    return entry.slice(0, this.shards[0]?.length);
  }

  /** Pub/sub ignores database numbers, so the name holds one. */
  channel(topic: 'changes' | 'released'): string {
    return `${this.home}${topic}:${this.#database}`;
  }
}

export const entryName = (shard: string, key: string): string => `${shard}e:${key}`;
