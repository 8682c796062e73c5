import type { Change } from '../changes/change.js';
import type { Stamp } from '../entry/stamp.js';
import { randomId } from '../support/clock.js';
import type { Platform } from '../support/platform.js';
import { FEED_VERSION, type FeedChange, type FeedMessage } from './protocol.js';

const TOKEN_LENGTH = 16;

/**
 * What the subscribers of one scope may be told in one epoch of the log. Nothing leaves the server but through here.
 *
 * A cursor is a position, encrypted and signed: in clear, it would count everyone else's changes. The key is the
 * epoch, which is random, known to every instance, and never sent.
 */
export class Audience {
  readonly series: string;

  constructor(
    private readonly path: readonly number[],
    private readonly epoch: Stamp['epoch'],
    private readonly lag: number,
    private readonly platform: Platform,
  ) {
    this.series = this.#keyed('series');
  }

  visible(changes: readonly Change[]): FeedChange[] {
    return changes.flatMap(({ kind, documents = [], scope = [] }): readonly FeedChange[] => {
      if (kind === 'set' || kind === 'delete') return [];
      const isRelated = scope.every((level, depth) => level === (this.path[depth] ?? level));
      if (!isRelated) return kind === 'updated' || kind === 'removed' ? [['cited', documents]] : [];
      return [kind === 'clear' || kind === 'expireAll' ? [kind] : [kind, documents]];
    });
  }

  message(position: number, changes: readonly FeedChange[]): FeedMessage {
    const nonce = randomId().toString(36);
    const hidden = (BigInt(position) ^ this.#mask(nonce)).toString(16).padStart(16, '0');
    const cursor = `${nonce}.${hidden}.${this.#keyed('signature', nonce, hidden)}`;
    return { version: FEED_VERSION, series: this.series, cursor, lag: this.lag, changes };
  }

  /** `undefined` if the cursor is from another epoch or scope, or is not one at all. */
  positionOf(cursor: string): number | undefined {
    const [, nonce, hidden, signature] = /^(\w{1,11})\.([\da-f]{16})\.(.+)$/.exec(cursor) ?? [];
    if (!nonce || !hidden || signature !== this.#keyed('signature', nonce, hidden)) return undefined;
    return Number(BigInt(`0x${hidden}`) ^ this.#mask(nonce));
  }

  #mask(nonce: string): bigint {
    const bytes = atob(this.#keyed('mask', nonce).replaceAll('-', '+').replaceAll('_', '/'));
    return [...bytes.slice(0, 8)].reduce((mask, byte) => (mask << 8n) | BigInt(byte.charCodeAt(0)), 0n);
  }

  #keyed(...parts: string[]): string {
    return this.platform.sha256(JSON.stringify([this.epoch, this.path, parts])).slice(0, TOKEN_LENGTH);
  }
}
