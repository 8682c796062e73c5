interface Sample {
  readonly margin: number;
  readonly overlap: number;
}

/** Odds of 20 to 1: a threshold that is too low passes with a chance of at most 5%. */
const EVIDENCE = Math.log(20);
const MAX_SAMPLES = 2000;
/** The share of questions that is checked falls from the first of these to the second as samples build up. */
const EARLY_CHECKS = 0.2;
const LATE_CHECKS = 0.05;
const EARLY_SAMPLES = 400;
/** Checks may fall short of `minOverlap` by this much in a row, summed, before all evidence is thrown away. */
const SHORTFALL_LIMIT = 2;

/** Learns from checks against the origin how large a margin an answer needs for the overlap that was asked. */
export class Calibration {
  /** `undefined` until there is evidence for one. */
  threshold: number | undefined;
  backOffs = 0;
  /** Oldest first, and again by falling margin. */
  #samples: Sample[] = [];
  #ranked: Sample[] = [];
  #shortfall = 0;

  constructor(private readonly minOverlap: number) {}

  /** Never depends on the question at hand, so that the samples are a fair draw of all questions. */
  get checkRate(): number {
    if (this.threshold === undefined || this.#shortfall > SHORTFALL_LIMIT / 2) return 1;
    return this.#samples.length < EARLY_SAMPLES ? EARLY_CHECKS : LATE_CHECKS;
  }

  admits(margin: number): boolean {
    return this.threshold !== undefined && margin >= this.threshold;
  }

  record(margin: number, overlap: number): void {
    if (this.admits(margin)) {
      // A cumulative sum: a long good past does not hide a bad present, as it would in a mean.
      this.#shortfall = Math.max(0, this.#shortfall + this.minOverlap - overlap);
      if (this.#shortfall > SHORTFALL_LIMIT) this.#startAfresh();
    }
    const sample = { margin, overlap };
    if (this.#samples.push(sample) > MAX_SAMPLES)
      this.#ranked.splice(this.#ranked.indexOf(this.#samples.shift() as Sample), 1);
    this.#ranked.splice(this.#ranked.findLastIndex((other) => other.margin >= margin) + 1, 0, sample);
    const threshold = this.#lowestProvenMargin();
    if (threshold === undefined && this.threshold !== undefined) this.backOffs++;
    this.threshold = threshold;
  }

  #startAfresh(): void {
    this.#samples = [];
    this.#ranked = [];
    this.#shortfall = 0;
  }

  /**
   * A test by betting. Each sample multiplies a stake by 1 + overlap - minOverlap, so the stake is not expected to
   * grow unless the mean overlap is above `minOverlap`. If overlap tends to fall with the margin, Ville's inequality
   * bounds the chance that it reaches `EVIDENCE` anywhere past the right threshold, however many are tried.
   */
  #lowestProvenMargin(): number | undefined {
    let logStake = 0;
    let lowest: number | undefined;
    for (const [i, { margin, overlap }] of this.#ranked.entries()) {
      logStake += Math.log1p(overlap - this.minOverlap);
      if (logStake >= EVIDENCE && this.#ranked[i + 1]?.margin !== margin) lowest = margin;
    }
    return lowest;
  }
}
