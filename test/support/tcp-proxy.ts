import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

const HOST = '127.0.0.1';

export type TcpProxy = Awaited<ReturnType<typeof startProxy>>;

/** A faulty network in front of a loopback port. */
export async function startProxy(targetPort: number) {
  const links = new Set<{ ends: Socket[]; dead: boolean }>();
  let mode: 'pass' | 'refuse' | 'swallow' = 'pass';
  let delay = 0;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (mode === 'refuse') return void client.destroy();
    const target = connect({ host: HOST, port: targetPort, noDelay: true });
    const link = { ends: [client, target], dead: mode === 'swallow' };
    links.add(link);
    const forward = (from: Socket, to: Socket) => {
      const later = (run: () => void) => {
        if (link.dead) return;
        if (delay > 0) setTimeout(run, delay);
        else run();
      };
      const hangUp = () =>
        later(() => {
          to.end(() => from.destroy());
          links.delete(link);
        });
      from.on('data', (chunk) => later(() => to.write(chunk)));
      from.on('end', hangUp).on('error', hangUp);
    };
    forward(client, target);
    forward(target, client);
  }).listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;

  function cut(): void {
    mode = 'refuse';
    for (const end of [...links].flatMap((link) => link.ends)) end.destroy();
    links.clear();
  }

  return {
    host: HOST,
    port,
    url: `redis://${HOST}:${port}`,
    /** Holds bytes for `ms` in each direction. */
    delay(ms: number): void {
      delay = ms;
    },
    /** Closes every connection, and new ones until `restore`. */
    cut,
    /** Drops all bytes in silence. Connections that it touched stay half-open, even after `restore`. */
    blackhole(): void {
      mode = 'swallow';
      for (const link of links) link.dead = true;
    },
    /** Lets new connections through again. */
    restore(): void {
      mode = 'pass';
    },
    async stop(): Promise<void> {
      cut();
      await once(server.close(), 'close');
    },
  };
}
