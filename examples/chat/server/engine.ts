import type { Lookup, Vector } from 'ragtier';
import type { Passage } from '../protocol.js';

export const PASSAGES_PER_ANSWER = 3;

/** A search engine, behind the cache. */
export interface Engine {
  readonly name: string;
  search(question: string): Promise<Lookup<Passage[]>>;
  /** Replaces these documents' passages; an empty list removes one. Gives their vectors, if it has any. */
  index(documents: Map<string, Passage[]>): Promise<Map<string, Vector[]> | undefined>;
}
