import { dirname, join } from 'node:path';
import type { Clock } from '@ragtier/core';
import { changeLogConformance, lockConformance, tierConformance } from '@ragtier/core/testing';
import { beforeEach, describe, it } from 'vitest';
import { openFile, temporaryPath } from './support/sqlite.js';

let folder: string;
beforeEach(() => {
  folder = dirname(temporaryPath());
});

const open = (context: { name: string; clock: Clock }) =>
  openFile(join(folder, encodeURIComponent(context.name)), context);

describe('the SQLite tier', () => tierConformance(it, (context) => open(context).tier));
describe('the SQLite change log', () => changeLogConformance(it, (context) => open(context).changeLog));
describe('the SQLite lock', () => lockConformance(it, (context) => open(context).lock));
