import type { ChangeKind } from '../changes/change.js';
import { messageOf } from '../support/errors.js';
import { callback, oneOf } from '../support/options.js';
import type { MissReason } from '../tiers/search.js';

interface ReadEvent {
  /** The retriever, `byId` or embedder; `undefined` for a plain key. */
  readonly name: string | undefined;
  /** The key, query, id or text, as the caller gave it. */
  readonly query: string;
}

export interface CacheEvents {
  hit: ReadEvent & { readonly source: string; readonly stale: boolean; readonly timeSaved: number };
  miss: ReadEvent & { readonly reason: MissReason };
  /** A loader has ended. `background` is true of refreshes and warming that no caller waited for. */
  load: ReadEvent & {
    readonly startedAt: number;
    readonly duration: number;
    readonly background: boolean;
    readonly failed: boolean;
    readonly error?: unknown;
  };
  /** A change from any instance has taken effect here. `'reset'`: changes were lost, so all was dropped. */
  change: { readonly kind: ChangeKind | 'reset' };
  /** Trouble that no caller sees. `source` is a store's name, or one such as `'value'` or `'refresh'`. */
  error: { readonly source: string; readonly error: unknown };
  /** A store that was being skipped is in use again. */
  recovered: { readonly source: string };
}

export type EventName = keyof CacheEvents;
type Listeners = { [Name in EventName]: readonly ((event: CacheEvents[Name]) => unknown)[] };

/** The same trouble is announced at most this often; `stats()` counts all of it. */
const REPEAT_AFTER_MS = 1000;
/** With no listener, this many of a source's messages reach the console, so that a notice hides no outage. */
const WARNINGS = 3;

interface Trouble {
  errors: number;
  lastError: string;
  announcedAt: number;
  readonly warnings: Set<string>;
}

export class Events {
  /** Read a list's length before building its event: most have no listener. */
  readonly listeners: Listeners = { hit: [], miss: [], load: [], change: [], error: [], recovered: [] };
  readonly troubles = new Map<string, Trouble>();
  readonly #overhearers = new Set<Events['report']>();

  constructor(readonly cacheName: string) {}

  on<Name extends EventName>(name: Name, listener: (event: CacheEvents[Name]) => unknown): () => void {
    oneOf(...Object.keys(this.listeners))(name, 'The event');
    callback(listener, 'The listener');
    const lists = this.listeners as Record<Name, readonly (typeof listener)[]>;
    const subscription: typeof listener = (event) => listener(event);
    lists[name] = [...lists[name], subscription];
    return () => {
      lists[name] = lists[name].filter((other) => other !== subscription);
    };
  }

  emit<Name extends EventName>(name: Name, event: CacheEvents[Name]): void {
    for (const listener of this.listeners[name]) this.tell(listener, event, name !== 'error');
  }

  /** A listener that throws or rejects disturbs neither the read nor other listeners. */
  tell<Event>(listener: (event: Event) => unknown, event: Event, reportsFailure = true): void {
    const failed = (error: unknown) => reportsFailure && this.report('listener', error);
    try {
      const result = listener(event);
      if (result instanceof Promise) result.catch(failed);
    } catch (error) {
      failed(error);
    }
  }

  /** Hears every report, repeats included. Unlike an `error` listener, it does not silence the warning. */
  overhear(listener: Events['report']): () => void {
    this.#overhearers.add(listener);
    return () => void this.#overhearers.delete(listener);
  }

  readonly report = (source: string, error: unknown): void => {
    for (const overhear of this.#overhearers) overhear(source, error);
    const message = messageOf(error);
    const trouble = this.troubles.get(source) ?? {
      errors: 0,
      lastError: '',
      announcedAt: 0,
      warnings: new Set(),
    };
    this.troubles.set(source, trouble);
    const now = performance.now();
    const isRepeat = message === trouble.lastError && now - trouble.announcedAt < REPEAT_AFTER_MS;
    trouble.errors++;
    trouble.lastError = message;
    if (isRepeat) return;
    trouble.announcedAt = now;
    if (this.listeners.error.length > 0) this.emit('error', { source, error });
    else if (trouble.warnings.size < WARNINGS && !trouble.warnings.has(message)) {
      trouble.warnings.add(message);
      const cache = JSON.stringify(this.cacheName);
      console.warn(
        '%s',
        `ragtier ${cache}, ${source}: ${message} (Shown once; see cache.on('error') for more.)`,
      );
    }
  };
}
