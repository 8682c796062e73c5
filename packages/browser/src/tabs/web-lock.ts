import type { Lock } from '@ragtier/core';
import { randomId } from '@ragtier/core/backend';
import { Channel } from './channel.js';
import { watchPage } from './page.js';

/** A turn lasts about a millisecond, so a tab that keeps one this long is hung. */
const LONGEST_TURN = 500;

type Lease = readonly [from: number, length: number];
type Claim = readonly [owner: number, leases: [key: string, lease: Lease][]];

interface Hint {
  /** The owner that is asked to say when `keys` are free. Without one, they are free now. */
  readonly holder?: number;
  readonly keys: readonly string[];
}

/**
 * Leases across tabs. Each owner holds one Web Lock, whose name lists its leases, and reads the others' with
 * `query`. A batch thus costs three requests whatever its size, a closed tab's leases vanish with it, and
 * those of a hung tab, which keeps its Web Locks, run out.
 */
export class WebLock implements Lock {
  readonly name = 'webLocks';
  readonly #locks: LockManager;
  readonly #prefix: string;
  readonly #owner = randomId();
  readonly #channel: Channel<Hint>;
  readonly #leases = new Map<string, Lease>();
  /** Keys held here that another owner was refused. */
  readonly #wanted = new Set<string>();
  #released: ((key: string) => void) | undefined;
  #dropClaim: (() => void) | undefined;
  #published: Promise<void> = Promise.resolve();
  #nextPublication: Promise<void> | undefined;
  #unwatch: (() => void) | undefined;
  #isAway = false;

  constructor(cacheName: string, locks: LockManager) {
    this.#locks = locks;
    this.#prefix = `ragtier:leases:1:${JSON.stringify(cacheName)}`;
    this.#channel = new Channel(this.#prefix);
  }

  async acquire(keys: readonly string[], lease: number): Promise<readonly boolean[]> {
    // A Web Lock would keep the page out of the back/forward cache, and a lease only saves loads.
    if (this.#isAway) return keys.map(() => true);
    this.#start();
    const endTurn = await this.#takeTurn();
    try {
      const holders = await this.#otherHolders();
      if (this.#isAway) return keys.map(() => true);
      const refused = new Map<number, string[]>();
      for (const key of keys) {
        const holder = holders.get(key);
        if (holder === undefined) this.#leases.set(key, [Date.now(), lease]);
        else if (!refused.get(holder)?.push(key)) refused.set(holder, [key]);
      }
      for (const [holder, keys] of refused) this.#channel.post({ holder, keys });
      if (keys.some((key) => !holders.has(key))) await this.#publish();
      return keys.map((key) => !holders.has(key));
    } finally {
      endTurn();
    }
  }

  async release(keys: readonly string[]): Promise<void> {
    const held = keys.filter((key) => this.#leases.delete(key));
    if (held.length === 0) return;
    await this.#publish();
    this.#announce(held.filter((key) => this.#wanted.delete(key)));
  }

  watch(released: (key: string) => void): void {
    this.#released = released;
  }

  async close(): Promise<void> {
    this.#unwatch?.();
    this.#channel.close();
    this.#leave();
    await this.#published;
  }

  #start(): void {
    if (this.#unwatch) return;
    this.#channel.listen((hint) => this.#hear(hint));
    this.#unwatch = watchPage({
      pause: () => this.#leave(),
      resume: () => {
        this.#isAway = false;
      },
    });
  }

  #leave(): void {
    this.#isAway = true;
    this.#leases.clear();
    this.#dropClaim?.();
    this.#announce([...this.#wanted]);
    this.#wanted.clear();
  }

  #hear({ holder, keys }: Hint): void {
    if (holder === undefined) for (const key of keys) this.#released?.(key);
    if (holder !== this.#owner) return;
    for (const key of keys) if (this.#leases.has(key)) this.#wanted.add(key);
    // B is refused; A releases, with nobody to tell; B's request arrives.
    this.#announce(keys.filter((key) => !this.#leases.has(key)));
  }

  #announce(keys: readonly string[]): void {
    if (keys.length > 0) this.#channel.post({ keys });
  }

  /** Without turns: A sees a key free; B sees it free; both claim it. */
  #takeTurn(): Promise<() => void> {
    const name = `${this.#prefix}turn`;
    return this.#hold(name, { signal: AbortSignal.timeout(LONGEST_TURN) }).catch(() =>
      this.#hold(name, { steal: true }),
    );
  }

  async #otherHolders(): Promise<Map<string, number>> {
    const { held = [] } = await this.#locks.query();
    const holders = new Map<string, number>();
    const now = Date.now();
    for (const { name } of held) {
      if (!name?.startsWith(`${this.#prefix}[`)) continue;
      const [owner, leases]: Claim = JSON.parse(name.slice(this.#prefix.length));
      if (owner === this.#owner) continue;
      // A lease from the future means that the system clock was set back.
      for (const [key, [from, length]] of leases) if (Math.abs(now - from) < length) holders.set(key, owner);
    }
    return holders;
  }

  /** Replaces this owner's claim. Calls made while one replacement is under way share the next. */
  #publish(): Promise<void> {
    if (this.#nextPublication) return this.#nextPublication;
    const publication = this.#published.then(async () => {
      this.#nextPublication = undefined;
      const claim: Claim = [this.#owner, [...this.#leases]];
      const drop =
        this.#leases.size > 0
          ? await this.#hold(this.#prefix + JSON.stringify(claim), { mode: 'shared' })
          : undefined;
      const dropped = this.#dropClaim?.();
      this.#dropClaim = drop;
      if (this.#isAway) drop?.();
      await dropped;
    });
    this.#published = publication.catch(() => {});
    this.#nextPublication = publication;
    return publication;
  }

  /** Resolves once the Web Lock is held, with the function that lets it go. */
  #hold(name: string, options: LockOptions): Promise<() => Promise<void>> {
    return new Promise((resolve, reject) => {
      const keep = () =>
        new Promise<void>((letGo) =>
          resolve(async () => {
            letGo();
            await ended;
          }),
        );
      const ended: Promise<unknown> = this.#locks.request(name, options, keep).catch(reject);
    });
  }
}
