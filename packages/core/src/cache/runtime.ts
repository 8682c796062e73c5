import type { ChangeLog } from '../changes/log.js';
import type { Lock } from '../origin/lock.js';
import type { Clock } from '../support/clock.js';
import type { Checked, Checks } from '../support/options.js';
import type { Platform } from '../support/platform.js';
import type { HitCounter, Tier } from '../tiers/tier.js';

/** The stores behind one cache. Making them does no I/O; the cache closes each one. */
export interface Backends {
  /** The tiers below memory, fastest first. */
  readonly tiers: readonly Tier[];
  /** Without one, changes are logged in memory. */
  readonly changeLog?: ChangeLog;
  readonly lock?: Lock;
  readonly hitCounter?: HitCounter;
}

export interface BackendContext {
  /** The cache's name: any text, so escape it. */
  readonly name: string;
  readonly clock: Clock;
  readonly maxChangeLag: number;
  /** Tells the user of trouble that no rejected call shows. The message must hold no password. */
  report(source: string, error: unknown): void;
}

/** What a runtime package adds to core. */
export interface Runtime<C extends Checks> {
  readonly platform: Platform;
  /** The default for `memory.maxBytes`. */
  readonly memoryBytes: number;
  /** The runtime's own `createCache` options. */
  readonly options: C;
  open(options: Checked<C>, context: BackendContext): Backends;
}
