import type { Case } from '../harness/case.ts';
import { browser } from './browser.ts';
import { changes } from './changes.ts';
import { shield } from './shield.ts';
import { memory, stores } from './speed.ts';

export const groups: Record<string, Case[]> = { memory, stores, changes, shield, browser };

export const cases = Object.values(groups).flat();

/** Programs of their own, with their own options and output. They run only when named. */
export const studies = ['hit-ratio', 'placement', 'vectors'];
