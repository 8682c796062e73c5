// Calls between the benchmark's processes. They run compiled, so no loader comes between Node and a library.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expose, type Remote, wrap } from 'comlink';
import { root } from '../../scripts/programs.js';
import { releaseAll } from './resources.ts';

export const programs = ['side', 'instance', 'link'] as const;
export const compiled = join(root, 'bench/dist');

interface Channel {
  send?(message: object, sent: () => void): unknown;
  on(event: 'message', listener: (data: unknown) => void): unknown;
}

function endpoint(channel: Channel) {
  const target = new EventTarget();
  channel.on('message', (data) => target.dispatchEvent(new MessageEvent('message', { data })));
  // Comlink still posts to a process that has ended. With a callback, that is not an uncaught error.
  return Object.assign(target, { postMessage: (message: object) => channel.send?.(message, () => {}) });
}

/** Offers `api` to the parent process, and ends when the parent lets go. */
export function serve(api: object): void {
  expose(api, endpoint(process));
  const told = Promise.race(['disconnect', 'SIGINT', 'SIGTERM'].map((event) => once(process, event)));
  void told.then(releaseAll).then(() => process.exit());
  process.send?.('ready');
}

/** Starts a program of this folder that calls `serve`. */
export async function startProcess<Api>(program: (typeof programs)[number]) {
  // Whatever it prints goes to stderr, to keep `--json` clean.
  const child = fork(join(compiled, `${program}.js`), { execArgv: [], stdio: ['ignore', 2, 2, 'ipc'] });
  const exit = once(child, 'exit');
  const died = exit.then(([code, signal]) =>
    Promise.reject(new Error(`Its process ended (${signal ?? code}).`)),
  );
  await Promise.race([once(child, 'message'), died]);
  const api = wrap<Api>(endpoint(child));
  return {
    call: <Result>(use: (api: Remote<Api>) => Promise<Result>) => Promise.race([use(api), died]),
    async stop(): Promise<void> {
      if (child.connected) child.disconnect();
      await exit;
    },
  };
}

/** Milliseconds on a clock that all of this machine's processes share. */
export const sharedNow = () => Number(process.hrtime.bigint()) / 1e6;
