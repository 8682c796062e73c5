// The process of one side of one case.
import assert from 'node:assert/strict';
import { cases } from '../cases/index.ts';
import type { Trial } from './case.ts';
import { serve } from './processes.ts';
import { profiled } from './profile.ts';

let trial: Trial;

const side = {
  async prepare(caseName: string, sideName: string): Promise<void> {
    const prepare = cases.find(({ name }) => name === caseName)?.sides[sideName];
    assert(prepare);
    trial = await prepare();
  },
  async round(ms: number, profileName?: string) {
    const figures = await (profileName ? profiled(profileName, () => trial.round(ms)) : trial.round(ms));
    await trial.check?.();
    return figures;
  },
};

export type Side = typeof side;
serve(side);
