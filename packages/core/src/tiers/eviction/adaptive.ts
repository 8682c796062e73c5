import { Ghosts } from './ghosts.js';
import type { Capacity, EvictionPolicy, Evictor } from './policy.js';
import { type Linked, Queue } from './queue.js';

/** Heat approaches this as uses add up, so an entry that was once popular cannot outstay the rest for long. */
const maxHeat = 10;
/** What an entry is credited with before any reuse. */
const baseHeat = 0.25;
/** How many entries challenge the coldest known one at each eviction. */
const challengers = 8;
/** The share of the store that the window starts with, and the least it shrinks to. */
const firstWindowShare = 0.1;
const leastWindowShare = 0.01;
/** A miss is near if a region larger by about this share of the store would have had the key. */
const nearMiss = 0.1;
/** How many entries' worth of room the nearest of misses moves between the regions. */
const step = 4;
/** In place of a region's id, for a key that was removed rather than evicted. */
const noRegion = 2;

/** Time is counted in requests. */
interface Ticket<Item> extends Linked<Ticket<Item>> {
  readonly item: Item;
  readonly hash: number;
  readonly weight: number;
  region: Region<Item>;
  lastUsed: number;
  /** The time between its last two uses, or 0 if only one is known. */
  gap: number;
  heat: number;
}

class Region<Item> extends Queue<Ticket<Item>> {
  readonly id: number;
  weight = 0;
  /** Counted in entries of average weight, so that the regions compare by the room that their misses needed. */
  evictions = 0;

  constructor(id: number) {
    super();
    this.id = id;
  }

  enter(ticket: Ticket<Item>): void {
    ticket.region = this;
    this.weight += ticket.weight;
    this.push(ticket);
  }

  leave(ticket: Ticket<Item>): void {
    this.weight -= ticket.weight;
    this.remove(ticket);
  }
}

/**
 * New entries wait in a window kept in LRU order. The oldest of them moves on to the main region only if it
 * has shown that it comes back sooner than the coldest entry there, and is evicted otherwise. Keys that return
 * just after their eviction show which region is short of room, and move the border between the two.
 */
class AdaptiveEvictor<Item> implements Evictor<Item, Ticket<Item>> {
  readonly #capacity: Capacity;
  readonly #window = new Region<Item>(0);
  readonly #main = new Region<Item>(1);
  readonly #regions = [this.#window, this.#main];
  readonly #ghosts = new Ghosts();
  #windowShare = firstWindowShare;
  #entries = 0;
  #now = 0;

  constructor(capacity: Capacity) {
    this.#capacity = capacity;
  }

  add(item: Item, hash: number, bytes: number): Ticket<Item> {
    // The store had room for what overflows now, so it moves on uncontested. Two at a time outpace the adds.
    for (let moved = 0; moved < 2; moved++) {
      const overflow = this.#overflow();
      if (overflow) this.#promote(overflow);
    }
    const ticket: Ticket<Item> = {
      item,
      hash: hash | 0,
      weight: this.#weigh(bytes),
      region: this.#window,
      lastUsed: ++this.#now,
      gap: 0,
      heat: 0,
      older: undefined,
      newer: undefined,
    };
    this.#entries++;
    this.#window.enter(ticket);
    this.#recall(ticket);
    return ticket;
  }

  hit(ticket: Ticket<Item>): void {
    this.#warm(ticket, ++this.#now - ticket.lastUsed);
    ticket.lastUsed = this.#now;
    if (ticket.region === this.#window) this.#window.moveToBack(ticket);
  }

  remove(ticket: Ticket<Item>): void {
    this.#forget(ticket, noRegion, 0);
  }

  evict(): Item | undefined {
    const victim = this.#chooseVictim();
    if (!victim) return undefined;
    // An entry that was never reused had no claim on the main region: only a longer window would have kept it.
    const region = victim.gap ? victim.region : this.#window;
    region.evictions += (victim.weight * this.#entries) / (this.#window.weight + this.#main.weight);
    this.#forget(victim, region.id, region.evictions);
    return victim.item;
  }

  #chooseVictim(): Ticket<Item> | undefined {
    const { oldest, newest } = this.#window;
    if (newest && newest.weight > this.#capacity.maxBytes) return newest;
    const resident = this.#coldestResident();
    if (!resident) return oldest;
    const candidate = this.#overflow();
    if (!candidate || candidate === newest) return resident;
    if (!this.#outranks(candidate, resident)) return candidate;
    this.#promote(candidate);
    return resident;
  }

  /** Sweeps the main region a few entries at a time. The coldest so far stays at the front for the next call. */
  #coldestResident(): Ticket<Item> | undefined {
    let coldest = this.#main.oldest;
    for (let round = 0; round < challengers && coldest?.newer; round++) {
      const challenger: Ticket<Item> = coldest.newer;
      const colder = this.#coldness(challenger) > this.#coldness(coldest);
      this.#main.moveToBack(colder ? coldest : challenger);
      if (colder) coldest = challenger;
    }
    return coldest;
  }

  /**
   * The candidate must have come back faster, byte for byte, than the resident has been idle. Keys of a scan
   * never come back and those of a long loop come back no faster, so neither displaces what is being used.
   */
  #outranks(candidate: Ticket<Item>, resident: Ticket<Item>): boolean {
    return (
      candidate.gap > 0 &&
      candidate.gap * candidate.weight < (this.#now - resident.lastUsed) * resident.weight &&
      this.#coldness(candidate) < this.#coldness(resident)
    );
  }

  /** An estimate of the room and time that the entry's next hit will cost. */
  #coldness({ weight, lastUsed, heat }: Ticket<Item>): number {
    return (weight * (this.#now - lastUsed)) / (heat + baseHeat);
  }

  /** A quick repeat counts for a fraction of a use: a burst says little about lasting popularity. */
  #warm(ticket: Ticket<Item>, gap: number): void {
    ticket.gap = gap;
    ticket.heat += Math.min(1, gap / this.#entries) * (1 - ticket.heat / maxHeat);
  }

  #recall(ticket: Ticket<Item>): void {
    const ghost = this.#ghosts.take(ticket.hash);
    if (!ghost) return;
    ticket.heat = ghost.heat;
    this.#warm(ticket, (this.#now - ghost.lastUsed) >>> 0);

    const region = this.#regions[ghost.region];
    if (!region) return;
    const shortfall = ((region.evictions - ghost.departure) >>> 0) / this.#entries;
    const shift = step / this.#entries / (1 + shortfall / nearMiss) ** 2;
    const share = this.#windowShare + (region === this.#window ? shift : -shift);
    this.#windowShare = Math.min(1, Math.max(leastWindowShare, share));
  }

  #forget(ticket: Ticket<Item>, region: number, departure: number): void {
    const { hash, lastUsed, heat } = ticket;
    ticket.region.leave(ticket);
    this.#ghosts.remember(hash, { lastUsed, heat, region, departure }, this.#entries--);
  }

  /** The window's oldest entry, if the window is over its share. */
  #overflow(): Ticket<Item> | undefined {
    const { weight, oldest } = this.#window;
    return weight > this.#windowShare * (weight + this.#main.weight) ? oldest : undefined;
  }

  #promote(ticket: Ticket<Item>): void {
    this.#window.leave(ticket);
    this.#main.enter(ticket);
  }

  /** Size matters only as far as bytes are scarce: however small, an entry takes one of `maxEntries` places. */
  #weigh(bytes: number): number {
    const { maxBytes, maxEntries } = this.#capacity;
    return maxBytes === Infinity ? 1 : Math.max(1, bytes, Math.floor(maxBytes / maxEntries));
  }
}

/**
 * The default policy. It finds the balance of recency and frequency that suits the traffic, keeps its working
 * set through scans, and prefers several small entries to a large one that is used as often.
 */
export function adaptive(): EvictionPolicy {
  return { create: (capacity) => new AdaptiveEvictor(capacity) };
}
