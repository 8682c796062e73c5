// A slow link to a loopback port, in a process of its own so that it takes no turns from the side under test.
import { startProxy } from '../../test/support/tcp-proxy.ts';
import { serve } from './processes.ts';

const link = {
  /** Holds bytes for `ms` in each direction. Gives the URL to connect to. */
  async open(port: number, ms: number): Promise<string> {
    const proxy = await startProxy(port);
    proxy.delay(ms);
    return proxy.url;
  },
};

export type Link = typeof link;
serve(link);
