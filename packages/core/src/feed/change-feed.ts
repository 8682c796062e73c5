import { scopePath } from '../changes/subjects.js';
import { type Cache, engineOf } from '../create-cache.js';
import { type CheckedScope, checkScope, NO_SCOPE, type Scope } from '../entry/scope.js';
import { callback, checkOptions, type Duration, positiveDuration, refuse } from '../support/options.js';
import { Hub } from './hub.js';
import { FEED_QUERY, LONGEST_BEAT, SHORTEST_BEAT } from './protocol.js';
import { Subscriber } from './subscriber.js';

/** The scope that a subscriber may follow; `true` for a public feed of every scope; anything falsy refuses. */
export type FeedGrant = { readonly scope: Scope } | boolean | null | undefined;

export interface ChangeFeedOptions<Context = unknown> {
  /** `context` is the handler's second argument: under `toNodeHandler`, the framework's own request. */
  authorize(request: Request, context: Context): FeedGrant | PromiseLike<FeedGrant>;
  /** Longest a connection lasts before the subscriber must pass `authorize` again. Default: 5 minutes. */
  readonly reauthorizeAfter?: Duration;
}

export type ChangeFeed<Context = unknown> = (request: Request, context?: Context) => Promise<Response>;

const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  // `no-transform` keeps compression from holding events back; the next header does the same for nginx.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

const refusal = (status: number, text: string, headers?: Record<string, string>) =>
  new Response(text, { status, headers: { 'cache-control': 'no-store', ...headers } });

function scopeOf(grant: unknown): CheckedScope | undefined {
  if (grant === true) return NO_SCOPE;
  if (grant === false || grant === null || grant === undefined) return undefined;
  if (typeof grant !== 'object' || !('scope' in grant)) {
    refuse('What authorize() gives', '{ scope }, true or false', grant);
  }
  return checkScope(grant.scope, 'The scope that authorize() gives');
}

function beatOf(query: URLSearchParams): number | undefined {
  const asked = query.get(FEED_QUERY.beat);
  if (asked === null) return undefined;
  return Math.min(Math.max(Number(asked) || LONGEST_BEAT, SHORTEST_BEAT), LONGEST_BEAT);
}

/** A handler that streams the cache's changes to browser caches that are given its URL as `feed`. */
export function changeFeed<Context = unknown>(
  cache: Cache,
  options: ChangeFeedOptions<Context>,
): ChangeFeed<Context> {
  const engine = engineOf(cache);
  const checked = checkOptions(options, { authorize: callback, reauthorizeAfter: positiveDuration });
  const authorize = callback<(request: Request, context?: Context) => unknown>(
    checked.authorize,
    'authorize',
  );
  const { reauthorizeAfter = 300_000 } = checked;
  const { clock, changes, platform, events } = engine;
  engine.checkOpen();
  const hub = new Hub(engine);

  return async (request, context) => {
    const arrivedAt = clock.now();
    if (request.method !== 'GET') return refusal(405, 'The change feed answers only GET.', { allow: 'GET' });
    let scope: CheckedScope | undefined;
    try {
      scope = scopeOf(await authorize(request, context));
    } catch (error) {
      events.report('feed', error);
      return refusal(500, 'The request could not be authorized.');
    }
    if (!scope) return refusal(403, 'Not allowed to follow the change feed.');
    // The cursor may come from an instance that is further on than this one.
    if (hub.isClosed || !(await changes.follower.catchUp()) || hub.isClosed) {
      return refusal(503, 'The change log is out of reach.');
    }

    const query = new URL(request.url).searchParams;
    const subscriber = new Subscriber(hub, {
      audience: hub.audience(scopePath(scope, platform)),
      cursor: query.get(FEED_QUERY.after) ?? '',
      beat: beatOf(query),
      arrivedAt,
      // Spread out, so that those who came together after a deploy do not keep coming back together.
      endsAt: arrivedAt + reauthorizeAfter * (1 - 0.2 * clock.random()),
    });
    if (request.signal.aborted) subscriber.end();
    else request.signal.addEventListener('abort', () => subscriber.end());
    return new Response(subscriber.body, { headers: STREAM_HEADERS });
  };
}
