import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FeedMessage } from '@ragtier/core/backend';
import { type ChangeLog, changeFeed, createCache, memoryChangeLog, toNodeHandler } from '@ragtier/node';
import { readMessages } from '../../packages/browser/src/feed/messages.js';

export type FeedServer = ReturnType<typeof feedServer>;

/** A cache in memory and its feed, with a switch for each way in which a feed fails. */
export function feedServer(options = {}, feedOptions = {}, log: ChangeLog = memoryChangeLog()) {
  const streams = new Set<ServerResponse>();
  const reach = () => {
    if (server.isCutFromLog) throw new Error('The log is out of reach.');
    return log;
  };
  const changeLog: ChangeLog = {
    ...log,
    read: async (known) => reach().read(known),
    append: async (records, known) => reach().append(records, known),
  };
  const cache = createCache({ name: 'server', sqlite: false, indexLag: 0, changeLog, ...options });
  const errors: unknown[] = [];
  cache.on('error', ({ error }) => errors.push(error));
  const feed = changeFeed(cache, { authorize: () => server.grant, ...feedOptions });
  const handler = toNodeHandler(feed);

  const server = {
    cache,
    feed,
    log,
    errors,
    /** The standing connections. */
    streams,
    requests: 0,
    grant: { scope: 'acme' } as { scope: string | string[] } | boolean,
    isCutFromLog: false,
    /** `buffering` holds each answer back until it ends, as some proxies do. */
    network: 'up' as 'up' | 'down' | 'silent' | 'buffering',
    switchTo(network: 'up' | 'down' | 'silent' | 'buffering') {
      server.network = network;
      for (const stream of streams) {
        if (network === 'silent') stream.write = () => true;
        else stream.destroy();
      }
    },
    handle(request: IncomingMessage, response: ServerResponse) {
      server.requests++;
      if (server.network === 'down') return void response.destroy();
      if (server.network === 'silent') return;
      if (request.url?.includes('ragtier-beat')) {
        streams.add(response.on('close', () => streams.delete(response)));
        if (server.network === 'buffering') response.write = () => true;
      }
      void handler(request, response);
    },
  };
  return server;
}

/** Reads a feed's response in the background, as a browser would. */
export function listen(response: Response) {
  const messages: FeedMessage[] = [];
  const read = async () => {
    for await (const batch of readMessages(response)) messages.push(...batch);
  };
  return {
    messages,
    ended: read().then(
      () => 'cleanly',
      () => 'abruptly',
    ),
    changes: () => messages.flatMap((message) => message.changes),
    last: () => messages.at(-1) as FeedMessage,
  };
}
