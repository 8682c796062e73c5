import type { Case } from '../harness/case.ts';
import { memory, stores } from './speed.ts';

export const groups: Record<string, Case[]> = { memory, stores };

export const cases = Object.values(groups).flat();

/** Programs of their own, with their own options and output. They run only when named. */
export const studies = ['hit-ratio', 'placement', 'vectors'];
