import { type Check, checkOptions, countFrom, flag, refuse, type Size, size } from '../../support/options.js';

export interface SimilarOptions {
  /** The share of the origin's top k that similar answers must hold, on average. Default: 0.95. */
  minOverlap?: number;
  /** Hits to fetch and keep for each question; at least twice `topK` are. Default: 50. */
  candidates?: number;
  /** Only measure: every answer comes from the origin. */
  shadow?: boolean;
  /** For the candidates, on top of the memory tier. Default: half as much as that tier. */
  maxBytes?: Size;
}

export interface SimilarSettings {
  readonly minOverlap: number;
  readonly candidates: number;
  readonly shadow: boolean;
  readonly maxBytes?: number;
}

/** No sample can show that every answer is perfect. */
const minOverlap: Check<number> = (value, name) =>
  typeof value === 'number' && value > 0 && value < 1 ? value : refuse(name, 'above 0 and below 1', value);

export const checkSimilar: Check<SimilarSettings | false> = (value, name) =>
  value !== false &&
  checkOptions(
    value === true ? {} : value,
    { minOverlap, candidates: countFrom(2), shadow: flag, maxBytes: size },
    name,
    { minOverlap: 0.95, candidates: 50, shadow: false },
  );
