export interface Capacity {
  /** Either may be `Infinity`. */
  readonly maxBytes: number;
  readonly maxEntries: number;
}

/**
 * Orders the items of one store by how much they are worth keeping. The store keeps the ticket that `add`
 * gives it, so that a hit needs no look-up.
 */
export interface Evictor<Item, Ticket = unknown> {
  /** `hash` is a 32-bit hash of the key, for remembering keys that are gone. */
  add(item: Item, hash: number, bytes: number): Ticket;
  hit(ticket: Ticket): void;
  /** The item left for another reason than `evict`. */
  remove(ticket: Ticket): void;
  /** Forgets and gives the item to drop, which may be the newest. Called while the store is over capacity. */
  evict(): Item | undefined;
}

/** Holds no state, so one policy can serve many stores. */
export interface EvictionPolicy {
  create<Item>(capacity: Capacity): Evictor<Item>;
}
