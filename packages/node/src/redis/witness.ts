import { randomId } from '@ragtier/core/backend';
import type { Client } from './client.js';
import { hashOf, isUnknownScript } from './script.js';

/**
 * The script that replaces the epoch it is given with `epoch`. A server keeps scripts out of its snapshots and
 * replicas, so one that knows this script is the process that began the epoch, and has lost none of it.
 * The text is part of the stored format: releases that differed in it would keep ending each other's epochs.
 */
const witnessOf = (epoch: string | number) => `
if redis.call('HMGET', KEYS[1], 'epoch')[1] ~= ARGV[1] then return end
redis.call('UNLINK', KEYS[2])
redis.call('HSET', KEYS[1], 'epoch', '${epoch}', 'head', 0, 'count', 0, 'bytes', 0)
redis.pcall('PUBLISH', ARGV[2], '')`;

/** Stands in for the replication id. Tells whether this server began `epoch`, and replaces the epoch if not. */
export async function vouchFor(client: Client, keys: readonly string[], epoch: string, channel: string) {
  try {
    await client.call('evalsha', [hashOf(witnessOf(epoch)), keys.length, ...keys]);
    return true;
  } catch (error) {
    if (!isUnknownScript(error)) throw error;
    await client.call('eval', [witnessOf(randomId()), keys.length, ...keys, epoch, channel]);
    return false;
  }
}
