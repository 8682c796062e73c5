import type { EvictionPolicy, Evictor } from './policy.js';
import { type Linked, Queue } from './queue.js';

/** Uses are counted up to one less than this, so that live ranks fit a ring of this many queues. */
const ranks = 64;

interface Ticket<Item> extends Linked<Ticket<Item>> {
  readonly item: Item;
  readonly hash: number;
  uses: number;
  queue: Queue<Ticket<Item>>;
}

/**
 * LFU with dynamic ageing: each use ranks an entry at its count of uses above the rank last evicted. That floor
 * rises as entries are evicted, and so overtakes those that are no longer used.
 */
class LfuEvictor<Item> implements Evictor<Item, Ticket<Item>> {
  readonly #ring: Queue<Ticket<Item>>[] = [];
  /** Holds the newest entry until the next arrives. Ranked at once, it would often be the first to go. */
  readonly #arrival = new Queue<Ticket<Item>>();
  #floor = 0;
  /** A replacement is a removal and then an add, and keeps its count. */
  #lastRemoved: { hash: number; uses: number } | undefined;

  add(item: Item, hash: number): Ticket<Item> {
    if (this.#arrival.oldest) this.#rank(this.#arrival.oldest);
    const uses = this.#lastRemoved?.hash === hash ? this.#lastRemoved.uses : 1;
    this.#lastRemoved = undefined;
    const ticket: Ticket<Item> = {
      item,
      hash,
      uses,
      queue: this.#arrival,
      older: undefined,
      newer: undefined,
    };
    this.#arrival.push(ticket);
    return ticket;
  }

  hit(ticket: Ticket<Item>): void {
    if (ticket.uses < ranks - 1) ticket.uses++;
    this.#rank(ticket);
  }

  remove(ticket: Ticket<Item>): void {
    ticket.queue.remove(ticket);
    this.#lastRemoved = { hash: ticket.hash, uses: ticket.uses };
  }

  evict(): Item | undefined {
    const victim = this.#raiseFloor() ?? this.#arrival.oldest;
    victim?.queue.remove(victim);
    return victim?.item;
  }

  /** Stops at the lowest rank in use, and gives its oldest entry. */
  #raiseFloor(): Ticket<Item> | undefined {
    for (let tried = 0; tried < ranks; tried++) {
      const lowest = this.#ring[this.#floor]?.oldest;
      if (lowest) return lowest;
      this.#floor = (this.#floor + 1) % ranks;
    }
    return undefined;
  }

  #rank(ticket: Ticket<Item>): void {
    const rank = (this.#floor + ticket.uses) % ranks;
    ticket.queue.remove(ticket);
    this.#ring[rank] ??= new Queue();
    ticket.queue = this.#ring[rank];
    ticket.queue.push(ticket);
  }
}

/** Evicts the entry that is used least often. Counts age, so that what was once popular does not stay for ever. */
export function lfu(): EvictionPolicy {
  return { create: () => new LfuEvictor() };
}
