export const OURS = 'ragtier';

/** What one round measured, by name. `p99` is the time of one call, in ms. */
export type Figures = Record<string, { value: number; p99?: number }>;

/** One side of a case, set up and ready to be timed. */
export interface Trial {
  /** `ms` is how long to go on, where the work has no natural end. */
  round(ms: number): Promise<Figures>;
  /** Runs after each round, untimed. Throws if the round did not do what it claims. */
  check?(): Promise<void>;
}

/** A line of the report. More is better for a unit that ends in `/s`, and less for any other. */
export interface Row {
  readonly figure: string;
  readonly title: string;
  readonly unit: string;
  /** Default: every peer that has the figure. */
  readonly against?: readonly string[];
  /** A ratio to the best peer, held by the median; or a bound, held by every round. */
  readonly target?: { times: number } | 'level' | { atMost: number };
}

export interface Case {
  readonly name: string;
  readonly rows: readonly Row[];
  /** Each runs in a process of its own. */
  readonly sides: Record<string, () => Promise<Trial>>;
  /** For slow cases: at most this many rounds, and none to warm up. */
  readonly rounds?: number;
  /** Why it cannot run here. */
  readonly skip?: string | false;
}

export const row = (figure: string, title: string, unit: string, target?: Row['target']): Row => ({
  figure,
  title,
  unit,
  target,
});

export const sidesOf = <Name extends string>(
  names: readonly Name[],
  prepare: (name: Name) => Promise<Trial>,
) => Object.fromEntries(names.map((name) => [name, () => prepare(name)]));
