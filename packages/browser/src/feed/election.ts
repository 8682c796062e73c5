import { systemClock } from '@ragtier/core/backend';
import { Channel } from '../tabs/channel.js';

/** Version 1. A leader's `rank` is when it took the lead; `hasChanges` is set when it has just copied a batch. */
type Note =
  | { readonly type: 'ask' | 'resign' }
  | { readonly type: 'lead'; readonly rank: number; readonly hasChanges?: boolean };

export interface Candidate {
  lead(): void;
  stepDown(): void;
  /** The leader has heard from the server. */
  news(hasChanges: boolean): void;
}

/** After this long without a word from the leader, a tab asks whether there is one. */
const ASK_AFTER = 2000;
const ANSWER_WITHIN = 500;
/** For a tab that knows of no leader. */
const FIRST_ANSWER_WITHIN = 100;

/**
 * Picks one tab to hold the connection. It uses messages alone: a Web Lock would stay with a frozen tab, bar the
 * page from the back/forward cache, and be missing on an insecure origin. The leader answers questions instead of
 * running a timer, which a hidden tab may be denied for a minute. Two leaders for a moment do no harm.
 */
export class Election {
  readonly #channel: Channel<Note>;
  #rank: number | undefined;
  #isStanding = false;
  #stopTimer: (() => void) | undefined;

  constructor(
    name: string,
    private readonly candidate: Candidate,
  ) {
    this.#channel = new Channel(`feed-1:${name}`);
    this.#channel.listen((note) => this.#isStanding && this.#hear(note));
  }

  stand(): void {
    if (this.#isStanding) return;
    this.#isStanding = true;
    this.#ask(FIRST_ANSWER_WITHIN);
  }

  withdraw(): void {
    this.#isStanding = false;
    this.#stopTimer?.();
    if (this.#rank !== undefined) this.#channel.post({ type: 'resign' });
    this.#stepDown();
  }

  /** Does nothing unless this tab leads. */
  announce(hasChanges?: boolean): void {
    if (this.#rank !== undefined) this.#channel.post({ type: 'lead', rank: this.#rank, hasChanges });
  }

  close(): void {
    this.withdraw();
    this.#channel.close();
  }

  #hear(note: Note | null): void {
    if (note?.type === 'lead') {
      if (note.hasChanges !== undefined) this.candidate.news(note.hasChanges);
      // The newer leader stays: the older one has already failed to answer once.
      if (this.#rank === undefined || note.rank > this.#rank) {
        this.#stepDown();
        this.#after(ASK_AFTER, () => this.#ask(ANSWER_WITHIN));
        return;
      }
    }
    if (this.#rank !== undefined) this.announce();
    else if (note?.type === 'resign') this.#after(FIRST_ANSWER_WITHIN, () => this.#lead());
  }

  #ask(patience: number): void {
    this.#channel.post({ type: 'ask' });
    this.#after(patience, () => this.#lead());
  }

  #lead(): void {
    this.#rank = systemClock.now() + systemClock.random();
    this.announce();
    this.candidate.lead();
  }

  #stepDown(): void {
    if (this.#rank !== undefined) this.candidate.stepDown();
    this.#rank = undefined;
  }

  /** Up to twice the delay, so that one tab goes first and the others hear of it. */
  #after(delay: number, run: () => void): void {
    this.#stopTimer?.();
    this.#stopTimer = systemClock.setTimer(run, delay * (1 + systemClock.random()), true);
  }
}
