import { type Change, encodeChange } from '../changes/change.js';

/*
 * The feed's wire format, version 1. A subscriber sends a GET with the query parameters below, and each
 * server-sent event of the answer is one `FeedMessage` as JSON.
 */

export const FEED_VERSION = 1;

export const FEED_QUERY = {
  /** The cursor to resume from. */
  after: 'ragtier-after',
  /** The milliseconds between heartbeats. Without it, the answer ends as soon as it has caught up. */
  beat: 'ragtier-beat',
} as const;

export const SHORTEST_BEAT = 250;
export const LONGEST_BEAT = 10_000;

/**
 * `cited` is an update or a removal in another scope, which matters only to results that cite the document.
 * `wipe` is a `clear` for changes so old that no server lags behind them.
 */
export type FeedChange =
  | readonly [kind: 'added' | 'updated' | 'removed' | 'cited', fingerprints: readonly number[]]
  | readonly [kind: 'clear' | 'wipe' | 'expireAll'];

export interface FeedMessage {
  readonly version: typeof FEED_VERSION;
  /** Stands for the log's epoch and the subscriber's scope. A cursor is good only within its series. */
  readonly series: string;
  /** The place just after `changes`. */
  readonly cursor: string;
  /** How long the server's answers may lag behind a change. */
  readonly lag: number;
  readonly changes: readonly FeedChange[];
  /** The subscriber's place is unknown or gone, so `changes` begins with a `clear` or a `wipe`. */
  readonly afresh?: true;
  /**
   * Every change resolved up to this many milliseconds after the request arrived has now been sent. Counting
   * from the request needs no common clock, and stays true however long a proxy holds the message back.
   */
  readonly completeFor?: number;
}

const isToken = (value: unknown) => typeof value === 'string' && /^[\w.-]{1,200}$/.test(value);

const dropsAll = (kind: unknown) => kind === 'clear' || kind === 'wipe';

function isChange(value: unknown): boolean {
  if (!Array.isArray(value)) return false;
  const [kind, fingerprints] = value;
  return value.length === 1
    ? dropsAll(kind) || kind === 'expireAll'
    : value.length === 2 &&
        ['added', 'updated', 'removed', 'cited'].includes(kind) &&
        Array.isArray(fingerprints) &&
        fingerprints.every((number) => Number.isSafeInteger(number) && number >= 0);
}

/** Throws unless all of it is understood: to skip a part could be to skip a change. */
export function parseFeedMessage(json: string): FeedMessage {
  const message = JSON.parse(json);
  if (
    message?.version === FEED_VERSION &&
    isToken(message.series) &&
    isToken(message.cursor) &&
    Number.isFinite(message.lag) &&
    message.lag >= 0 &&
    Array.isArray(message.changes) &&
    message.changes.every(isChange) &&
    (message.afresh === undefined || (message.afresh === true && dropsAll(message.changes[0]?.[0]))) &&
    (message.completeFor === undefined || Number.isFinite(message.completeFor))
  ) {
    return message;
  }
  throw new Error(`A message is not in version ${FEED_VERSION} of the feed's format.`);
}

/** A scope that no result is in, so that a change to it reaches results only through what they cite. */
const ELSEWHERE = [2 ** 40];

function toChange([kind, documents]: FeedChange, at: number, lag: number): Change {
  if (kind === 'wipe') return { kind: 'clear', at };
  if (kind === 'cited') return { kind: 'removed', at, documents, lag, scope: ELSEWHERE };
  return { kind, at, documents, lag };
}

/** What a message adds to the subscriber's own log, when it is received at `at`. */
export const recordsOfMessage = ({ changes, lag }: FeedMessage, at: number): string[] =>
  changes.map((change) => encodeChange(toChange(change, at, lag)));
