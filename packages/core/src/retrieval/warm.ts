import type { Engine } from '../cache/engine.js';
import {
  ENTRY_CHECKS,
  type EntryOptions,
  type EntrySettings,
  settingsOfCall,
  withEntryOptions,
} from '../cache/entry-options.js';
import type { Request } from '../cache/request.js';
import { ignore, pacer, unlessAborted } from '../support/async.js';
import { callback, checkOptions, countFrom, refuse } from '../support/options.js';

export interface WarmProgress {
  readonly done: number;
  /** `undefined` if the queries have no `length` or `size`. */
  readonly total: number | undefined;
  readonly loaded: number;
  readonly cached: number;
  readonly failed: number;
}

export interface WarmOptions<Params, Value> extends EntryOptions<Value> {
  params?: Params;
  /** Default: 8. */
  concurrency?: number;
  onProgress?(progress: WarmProgress): void;
}

export interface WarmReport {
  readonly loaded: number;
  /** How many were there already. */
  readonly cached: number;
  readonly failed: readonly { readonly query: string; readonly error: unknown }[];
}

const WARM_CHECKS = {
  params: (value: unknown) => value,
  concurrency: countFrom(1),
  onProgress: callback<(progress: WarmProgress) => void>,
  ...ENTRY_CHECKS,
};

/** A fast origin must not outrun the write queues, which would then skip what was loaded. */
const WRITE_CHECK_EVERY = 256;

export async function warm(
  engine: Engine,
  defaults: EntrySettings,
  queries: unknown,
  options: unknown,
  requestFor: (query: string, settings: EntrySettings, params: unknown) => Request,
): Promise<WarmReport> {
  const checked = checkOptions(options, WARM_CHECKS);
  const { params, concurrency = 8, onProgress } = checked;
  const settings = settingsOfCall(withEntryOptions(defaults, checked), undefined);
  if (
    typeof queries !== 'object' ||
    !queries ||
    !(Symbol.iterator in queries || Symbol.asyncIterator in queries)
  ) {
    refuse('The queries', 'a list or another iterable of strings', queries);
  }
  const { length, size } = queries as { length?: number; size?: number };
  const report = { loaded: 0, cached: 0, failed: [] as { query: string; error: unknown }[] };
  const pace = pacer(engine.platform);
  const running = new Set<Promise<void>>();
  let onEnd = ignore;
  let done = 0;

  async function warmOne(query: string): Promise<void> {
    try {
      const request = requestFor(query, settings, params);
      const search = await engine.reader.search(request, false);
      if (!search.fresh) await engine.reader.answer(request, search, false);
      report[search.fresh ? 'cached' : 'loaded']++;
    } catch (error) {
      if (settings.signal?.aborted) return;
      report.failed.push({ query, error });
    }
    const { loaded, cached, failed } = report;
    const progress = { done: ++done, total: length ?? size, loaded, cached, failed: failed.length };
    if (onProgress) engine.events.tell(onProgress, progress);
  }

  async function warmAll(): Promise<WarmReport> {
    let started = 0;
    for await (const query of queries as AsyncIterable<string>) {
      if (running.size >= concurrency) {
        await new Promise<void>((resolve) => {
          onEnd = resolve;
        });
      }
      await (++started % WRITE_CHECK_EVERY === 0 ? engine.stack.written() : pace());
      settings.signal?.throwIfAborted();
      engine.checkOpen();
      const task = warmOne(query).then(() => {
        running.delete(task);
        onEnd();
      });
      running.add(task);
    }
    await Promise.all(running);
    await engine.stack.written();
    return report;
  }

  return unlessAborted(warmAll(), settings.signal);
}
