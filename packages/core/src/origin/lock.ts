/**
 * Whether a lease is now held. A lock may say `'unused'` for `true` if nobody has held it in the last two
 * seconds, which spares the new holder a second look for another's result.
 */
export type Grant = boolean | 'unused';

/**
 * Leases that let one instance load a key for all. Each `Lock` object is one owner. A lease only saves
 * loads: no result is wrong if two owners hold one. Keys are at most 100 characters of `A-Z a-z 0-9 _ - .`
 */
export interface Lock {
  readonly name: string;
  /** Takes or renews each lease for `lease` ms of real time, never waiting. Tells which this owner now holds. */
  acquire(keys: readonly string[], lease: number): Promise<readonly Grant[]>;
  /** Gives up those that this owner holds. */
  release(keys: readonly string[]): Promise<void>;
  /** Called once. `released` is a hint that a key this owner was refused is free; waiters also poll. */
  watch(released: (key: string) => void): void;
  close(): Promise<void>;
}
