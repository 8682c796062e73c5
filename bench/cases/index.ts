import type { Case } from '../harness/case.ts';
import { adapters, react } from './adapters.ts';
import { api } from './api.ts';
import { browser } from './browser.ts';
import { changes } from './changes.ts';
import { delayed } from './delayed.ts';
import { feed } from './feed.ts';
import { cli, importing } from './programs.ts';
import { shield } from './shield.ts';
import { memory, stores } from './speed.ts';

const wide = [...api, adapters, react, feed, importing, cli, ...delayed];

export const groups: Record<string, Case[]> = { memory, stores, changes, shield, browser, wide };

export const cases = Object.values(groups).flat();

/** Programs of their own, with their own options and output. They run only when named. */
export const studies = ['hit-ratio', 'placement', 'strategies', 'vectors'];
