import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, get, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Cache } from '@ragtier/node';
import { atEnd } from '../harness/resources.ts';
import { inWaves, range } from '../harness/timing.ts';
import { timeCalls } from './calls.ts';

/** From the change call until every subscriber has it. They are in this process, so their reading is counted. */
const fanOut = (subscribers: number, scopes: number, ids: number) => async (cache: Cache) => {
  const { changeFeed, toNodeHandler } = await import('@ragtier/node');
  const feed = changeFeed(cache, { authorize: ({ url }) => ({ scope: new URL(url).pathname }) });
  const server = createServer(toNodeHandler(feed)).listen(0, '127.0.0.1');
  atEnd(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;

  let waiting = 0;
  let allHaveIt = () => {};
  await inWaves(subscribers, async (n) => {
    const request = get(`http://127.0.0.1:${port}/tenant-${n % scopes}?ragtier-beat=10000`);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    assert.equal(response.statusCode, 200);
    await once(response.setEncoding('utf8'), 'data');
    let unfinished = '';
    response
      .on('error', () => {})
      .on('data', (text: string) => {
        const events = (unfinished + text).split('\n\n');
        unfinished = events.pop() ?? '';
        for (const event of events) if (event.includes('"updated"') && --waiting === 0) allHaveIt();
      });
  });
  return (n: number) => {
    waiting = subscribers;
    const delivered = new Promise<void>((resolve) => {
      allHaveIt = resolve;
    });
    return Promise.all([delivered, cache.documents.updated(range(ids, n * ids))]);
  };
};

export const feed = timeCalls('feed', {
  'A change reaches one subscriber of the feed': fanOut(1, 1, 1),
  'A change reaches 1,000 subscribers': fanOut(1000, 1, 1),
  'A change reaches 1,000 subscribers, each in its own scope': fanOut(1000, 1000, 1),
  'A change of 1,000 ids reaches 1,000 subscribers': fanOut(1000, 1, 1000),
});
