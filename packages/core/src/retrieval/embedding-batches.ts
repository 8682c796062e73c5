import type { Engine } from '../cache/engine.js';
import type { EntrySettings } from '../cache/entry-options.js';
import type { LoadContext } from '../cache/request.js';
import { checkEmbeddings, type Vector } from '../entry/vectors.js';
import { Job } from '../origin/job.js';
import { CALLER, type Limiter } from '../origin/limiter.js';
import { Batcher } from '../support/batcher.js';

export type EmbedContext = Omit<LoadContext, 'near'>;

/** Gives one vector for each text, in order. */
export type EmbedMany = (
  texts: string[],
  context: EmbedContext,
) => readonly Vector[] | PromiseLike<readonly Vector[]>;

interface Load {
  readonly text: string;
  readonly context: LoadContext;
  /** The signal of the call that began the load. Without one, that caller never leaves. */
  readonly signal: AbortSignal | undefined;
}

type Answer = Float32Array | undefined;

const isWanted = ({ signal, context }: Load) => !signal || !context.signal.aborted;

/** Gathers the loads of single texts into calls to the model. Each call is one job for the origin's limiter. */
export class EmbeddingBatches {
  readonly #gathering = new Map<string, Batcher<Load, Answer>>();

  constructor(
    private readonly engine: Engine,
    private readonly limiter: Limiter,
    private readonly embedMany: EmbedMany,
    private readonly batchSize: number,
  ) {}

  /** `undefined` only if every caller has left. */
  load(text: string, { scope, signal }: EntrySettings, context: LoadContext): Promise<Answer> {
    // A nested load goes to the front of the queue, and must not take others along.
    const group = `${Job.of(signal) !== undefined} ${scope.text}`;
    let batcher = this.#gathering.get(group);
    if (!batcher) {
      const send = (loads: Load[]) => {
        this.#gathering.delete(group);
        return this.#send(loads);
      };
      batcher = new Batcher(this.engine.platform.endOfTick, send, this.batchSize);
      this.#gathering.set(group, batcher);
    }
    return batcher.add({ text, context, signal });
  }

  #send(loads: Load[]): Promise<Answer[]> {
    const job = new Job(this.limiter, loads[0]?.signal);
    let left = loads.length;
    for (const { signal, context } of loads) {
      if (!signal) continue;
      job.wantedBy(signal, CALLER);
      const leave = () => --left === 0 && job.abort(signal.reason);
      if (context.signal.aborted) leave();
      else context.signal.addEventListener('abort', leave);
    }
    return job.run(async () => {
      const wanted = loads.filter(isWanted);
      const reply = await this.embedMany(
        wanted.map(({ text }) => text),
        {
          signal: job.signal,
          scope: wanted[0]?.context.scope,
          setTtl(ttl) {
            for (const { context } of wanted) context.setTtl(ttl);
          },
        },
      );
      const vectors = checkEmbeddings(reply, wanted.length, 'embedMany');
      const answers = new Map(wanted.map((load, i) => [load, vectors[i]]));
      return loads.map((load) => answers.get(load));
    });
  }
}
