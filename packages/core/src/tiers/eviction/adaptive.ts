import { lru } from './lru.js';
import type { EvictionPolicy } from './policy.js';

/** The default policy. So far it orders by recency alone. */
export function adaptive(): EvictionPolicy {
  return lru();
}
