import type { Serializable } from 'node:child_process';

export interface Port {
  send(message: Serializable, sent: (error: Error | null) => void): unknown;
  on(event: 'message' | 'disconnect', listener: (message: Message) => void): unknown;
}

type Message = { id: number; method?: string; args?: unknown[]; value?: unknown; error?: string };
type Methods = Record<string, (...args: never[]) => unknown>;

export type Call = <T = void>(method: string, ...args: unknown[]) => Promise<T>;

/** Calls in both directions between a process and its parent. They reject when the other end is gone. */
export function connect(port: Port, methods: Methods): Call {
  const waiting = new Map<number, ((outcome: unknown) => void)[]>();
  let calls = 0;
  port.on('message', async ({ id, method, args = [], value, error }) => {
    if (method === undefined) {
      const [resolve, reject] = waiting.get(id) ?? [];
      waiting.delete(id);
      return error === undefined ? resolve?.(value) : reject?.(new Error(error));
    }
    try {
      port.send({ id, value: await methods[method]?.(...(args as never[])) }, () => {});
    } catch (error) {
      port.send({ id, error: String((error as Error).stack) }, () => {});
    }
  });
  port.on('disconnect', () => {
    for (const [, reject] of waiting.values()) reject?.(new Error('The process is gone.'));
  });
  return (method, ...args) =>
    new Promise((resolve, reject) => {
      const id = calls++;
      waiting.set(id, [resolve as (value: unknown) => void, reject]);
      port.send({ id, method, args }, (error) => error && reject(error));
    });
}
