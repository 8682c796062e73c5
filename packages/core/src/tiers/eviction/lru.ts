import type { EvictionPolicy, Evictor } from './policy.js';
import { type Linked, Queue } from './queue.js';

interface Ticket<Item> extends Linked<Ticket<Item>> {
  readonly item: Item;
}

class LruEvictor<Item> implements Evictor<Item, Ticket<Item>> {
  readonly #queue = new Queue<Ticket<Item>>();

  add(item: Item): Ticket<Item> {
    const ticket: Ticket<Item> = { item, older: undefined, newer: undefined };
    this.#queue.push(ticket);
    return ticket;
  }

  hit(ticket: Ticket<Item>): void {
    this.#queue.moveToBack(ticket);
  }

  remove(ticket: Ticket<Item>): void {
    this.#queue.remove(ticket);
  }

  evict(): Item | undefined {
    const victim = this.#queue.oldest;
    if (victim) this.remove(victim);
    return victim?.item;
  }
}

/** Evicts the entry that has gone unused for longest. */
export function lru(): EvictionPolicy {
  return { create: () => new LruEvictor() };
}
