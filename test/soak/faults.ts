import { execFileSync } from 'node:child_process';
import { closeSync, fstatSync, openSync, rmSync, writeSync } from 'node:fs';
import { findProgram } from '../../scripts/programs.js';
import { pick, type Random } from './corpus.ts';
import { type Fault, lasting } from './deployments.ts';
import { type Fleet, PROCESSES } from './fleet.ts';

const prlimit = findProgram('prlimit');

/** Overwrites single bytes all over the file, or writes noise over one long stretch of it. */
function damage(path: string, random: Random): void {
  const file = openSync(path, 'r+');
  const { size } = fstatSync(file);
  const [places, length] = random() < 0.5 ? [200, 1] : [1, 50_000];
  for (let i = 0; i < places; i++) {
    const noise = Buffer.from(Array.from({ length }, () => 256 * random()));
    writeSync(file, noise, 0, length, Math.floor(Math.max(0, size - length) * random()));
  }
  closeSync(file);
}

/** What can befall the processes, their files, the tabs and the origin, wherever the log lives. */
export function fleetFaults(fleet: Fleet, origin: { isDown: boolean }): Record<string, Fault> {
  const jump =
    (direction: number): Fault =>
    (aWhile, random) => {
      const { call } = pick(fleet.members, random);
      // From a third of a second to a day.
      const offset = Math.round(direction * 10 ** (2.5 + 5.5 * random()));
      return lasting(
        () => call('setClock', offset),
        aWhile,
        () => call('setClock', 0),
      );
    };
  const faults: Record<string, Fault> = {
    // The first process is spared, as its memory is watched from start to end.
    'process killed': (_, random) => fleet.restartServer(1 + Math.floor(random() * (PROCESSES - 1))),
    'process frozen': (aWhile, random) => {
      const { child } = pick(fleet.servers, random);
      return lasting(
        () => child.kill('SIGSTOP'),
        aWhile,
        () => child.kill('SIGCONT'),
      );
    },
    'clock set forward': jump(1),
    'clock set back': jump(-1),
    'SQLite file damaged': async (_, random) => {
      try {
        damage(pick(fleet.servers, random).path, random);
      } catch (error) {
        // It is being replaced just now.
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      }
    },
    'SQLite file deleted': async (_, random) => rmSync(pick(fleet.servers, random).path, { force: true }),
    'tab closed': (_, random) => fleet.reopenTab(Math.floor(random() * fleet.pages.length)),
    'tab frozen': (aWhile, random) => {
      const { tab } = pick(fleet.pages, random);
      return lasting(tab.freeze, aWhile, tab.thaw);
    },
    'site data cleared': () => fleet.site.clearData(),
    async 'feed cut'(aWhile) {
      fleet.feedIsUp = false;
      for (const feed of fleet.feeds) feed.destroy();
      await aWhile();
      fleet.feedIsUp = true;
    },
    async 'origin down'(aWhile) {
      origin.isDown = true;
      await aWhile();
      origin.isDown = false;
    },
  };
  if (!prlimit) return faults;
  /** A cap on the size of its files is how a full disk looks to a process. */
  faults['disk full'] = (aWhile, random) => {
    const { pid } = pick(fleet.servers, random).child;
    const cap = (bytes: string) => execFileSync(prlimit, [`--pid=${pid}`, `--fsize=${bytes}:`]);
    return lasting(
      () => cap('4096'),
      aWhile,
      () => cap('unlimited'),
    );
  };
  return faults;
}
