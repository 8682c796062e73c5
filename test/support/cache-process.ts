import { fork } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

interface Reply {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}

export type CacheProcess = ReturnType<typeof startCacheProcess>;

/** A real process with a cache of these options, killed when the test ends. See cache-child.js for commands. */
export function startCacheProcess(options: object) {
  const child = fork(new URL('cache-child.js', import.meta.url), [JSON.stringify(options)], {
    execArgv: [],
    serialization: 'advanced',
  });
  const exited = once(child, 'exit');
  const waiting: ((reply: Reply) => void)[] = [];
  child.on('message', (reply: Reply) => waiting[reply.id](reply));

  async function kill(): Promise<void> {
    child.kill('SIGKILL');
    await exited;
  }
  onTestFinished(kill);

  return {
    /** Never settles if the process is killed first. */
    call: <T = unknown>(command: string, ...args: unknown[]) =>
      new Promise<T>((resolve, reject) => {
        const id =
          waiting.push(({ value, error }) => (error ? reject(new Error(error)) : resolve(value as T))) - 1;
        child.send({ id, command, args });
      }),
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    kill,
  };
}
