import { type Check, callback, checkOptions, label, refuse } from '@ragtier/core/backend';

type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export interface FeedOptions {
  /** Where the server has mounted `changeFeed`. */
  readonly url: string | URL;
  /** For adding credentials. It must pass `init` on, or at least its `signal`. */
  readonly fetch?: Fetch;
}

export interface FeedSource {
  readonly url: string;
  readonly fetch: Fetch;
}

const address: Check<string> = (value, name) => (value instanceof URL ? value.href : label(value, name));

export const feedOption: Check<FeedSource | false> = (value, name) => {
  if (value === false) return false;
  const { url, fetch: own } =
    typeof value === 'object' && !(value instanceof URL)
      ? checkOptions(value, { url: address, fetch: callback<Fetch> }, name)
      : { url: address(value, name), fetch: undefined };
  return {
    url: url ?? refuse(`${name}.url`, 'a URL', url),
    // Wrapped, since the browser's `fetch` throws when it is called as a method.
    fetch: (to, init) => (own ?? fetch)(to, init),
  };
};

/** Resolved once, so that a relative URL does not move with the page's history. */
export function absolute({ url, fetch }: FeedSource): FeedSource {
  try {
    return { url: new URL(url, globalThis.document?.baseURI ?? globalThis.location?.href).href, fetch };
  } catch {
    return refuse('feed', 'a URL', url);
  }
}
