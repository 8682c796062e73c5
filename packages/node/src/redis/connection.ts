import { type BackendContext, randomId } from '@ragtier/core/backend';
import type { Redis } from 'ioredis';
import { type Client, copyOf, createClient, mastersOf } from './client.js';
import { Link } from './link.js';
import type { RedisSettings } from './option.js';

export interface Listener {
  message(text: string): void;
  /** Messages sent before this may have been missed. */
  subscribed?(): void;
}

const LEAST_PATIENCE = 3000;
const PING_INTERVAL = 2000;

/** The two connections that the parts of one cache share: one for commands, one for pub/sub. */
export class Connection {
  /** Tells this instance's messages and leases from those of others. */
  readonly id = randomId().toString(36);
  readonly #context: BackendContext;
  readonly #commands: Link<Client>;
  readonly #subscriber: Link<Redis>;
  readonly #listeners = new Map<string, Listener>();
  #pinger: NodeJS.Timeout | undefined;
  #isRefused = false;
  #users = 0;

  constructor(settings: RedisSettings, context: BackendContext) {
    const patience = Math.min(Math.max(LEAST_PATIENCE, 2 * settings.timeout), 600_000);
    this.#context = context;
    this.#commands = new Link({
      patience,
      create: () => createClient(settings.connection),
      connected: () => this.#subscribe(),
    });
    this.#subscriber = new Link({
      patience,
      create: () => this.#commands.run(async (client) => this.#createSubscriber(client)),
      connected: () => this.#subscribe(),
    });
  }

  run<T>(task: (client: Client) => Promise<T>): Promise<T> {
    return this.#commands.run(task);
  }

  /** Listening starts once a command has opened the connection. */
  listen(channel: string, listener: Listener): void {
    this.#listeners.set(channel, listener);
    if (this.#commands.isUp) this.#subscribe();
  }

  /** Gives one part its `close`. The connections end when every part has called its own. */
  share(): () => Promise<void> {
    let isOpen = true;
    this.#users++;
    return async () => {
      if (!isOpen) return;
      isOpen = false;
      if (--this.#users > 0) return;
      clearInterval(this.#pinger);
      this.#subscriber.close();
      this.#commands.close();
    };
  }

  /** In a Cluster every node hears every plain message, so any will do. */
  #createSubscriber(client: Client): Redis {
    const masters = mastersOf(client);
    const node = masters[Math.floor(Math.random() * masters.length)];
    if (!node) throw new Error('no master is known');
    return copyOf(node).on('message', (channel, text) => this.#listeners.get(channel)?.message(text));
  }

  #subscribe(): void {
    if (this.#listeners.size === 0) return;
    this.#pinger ??= setInterval(() => this.#ping(), PING_INTERVAL).unref();
    this.#subscriber.connect();
    if (!this.#subscriber.isUp) return;
    this.#subscriber
      .run((client) => client.subscribe(...this.#listeners.keys()))
      .then(
        () => {
          this.#isRefused = false;
          for (const listener of this.#listeners.values()) listener.subscribed?.();
        },
        (error) => {
          // A lost connection comes back by itself. A refusal would slow every change down unnoticed.
          if (!this.#subscriber.isUp || this.#isRefused) return;
          this.#isRefused = true;
          this.#context.report('redis', error);
        },
      );
  }

  /** A subscriber only listens, so without a ping it would never notice a half-open connection. */
  #ping(): void {
    if (!this.#subscriber.isUp) return;
    if (this.#isRefused) this.#subscribe();
    else this.#subscriber.run((client) => client.ping()).catch(() => {});
  }
}
