import { watchPage } from './page.js';

/** Hints between tabs. It is shut while the page is away, as a message evicts a page from the back/forward cache. */
export class Channel<Message> {
  readonly #name: string;
  #listening: BroadcastChannel | undefined;
  #unwatch: (() => void) | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  /** `resumed` says that messages may have been missed. */
  listen(receive: (message: Message) => void, resumed?: () => void): void {
    const start = () => {
      this.#listening ??= this.#open();
      if (this.#listening) this.#listening.onmessage = (event) => receive(event.data);
    };
    start();
    this.#unwatch = watchPage({
      pause: () => this.#stop(),
      resume() {
        start();
        resumed?.();
      },
    });
  }

  post(message: Message): void {
    const channel = this.#listening ?? this.#open();
    channel?.postMessage(message);
    if (channel !== this.#listening) channel?.close();
  }

  close(): void {
    this.#unwatch?.();
    this.#stop();
  }

  #open(): BroadcastChannel | undefined {
    try {
      const channel = new BroadcastChannel(this.#name);
      // Under a simulated DOM this is Node's channel, which would keep the process alive.
      (channel as { unref?(): void }).unref?.();
      return channel;
    } catch {
      // Absent, or forbidden along with storage. Whoever waits for a hint also polls.
      return undefined;
    }
  }

  #stop(): void {
    this.#listening?.close();
    this.#listening = undefined;
  }
}
