import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { root, run } from '../scripts/programs.js';
import { cases, groups, studies } from './cases/index.ts';
import { describeMachine } from './harness/machine.ts';
import { compiled, programs } from './harness/processes.ts';
import { type Result, resultsOf } from './harness/results.ts';
import { type Pace, runRounds } from './harness/rounds.ts';
import { heading, legend, noteRow, tableRow } from './harness/table.ts';

const usage = `Usage: npm run bench -- [case or group]... [options]

  --list     Name the groups and their cases
  --json     Print every side's figures as JSON (use npm run --silent)
  --quick    Fewer, shorter rounds
  --alone    Leave the peers out
  --profile  Run ragtier alone for one long round, and print where its CPU time went

RAGTIER_DATA names a folder whose corpus/ holds XQuAD. Without it, the text is fastify's docs.`;

function refuse(problem: string): never {
  console.error(`${problem}\n\n${usage}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: 'boolean' } as const;
  const options = { list: flag, json: flag, quick: flag, alone: flag, profile: flag, help: flag };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return refuse((error as Error).message);
  }
}

const compile = () =>
  build({
    absWorkingDir: root,
    entryPoints: programs.map((name) => `bench/harness/${name}.ts`),
    outdir: compiled,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    // It finds the project's root from its own place.
    external: ['./scripts/programs.js'],
  });

async function measure(names: string[], pace: Pace, json = false): Promise<void> {
  const print = (text: string) => (json ? console.error(text) : console.log(text));
  const machine = describeMachine();
  const results: Result[] = [];
  const notRun: Record<string, string> = {};
  for (const [what, description] of Object.entries(machine)) print(`- ${what}: ${description}`);
  print(`\n${legend}`);
  await compile();
  for (const [group, members] of Object.entries(groups)) {
    const chosen = members.filter(
      ({ name }) => names.length === 0 || names.includes(group) || names.includes(name),
    );
    if (chosen.length > 0) print(heading(group));
    for (const one of chosen) {
      try {
        const rows = one.skip ? [] : resultsOf(one, await runRounds(one, pace));
        for (const row of rows) print(tableRow(row));
        results.push(...rows);
        if (one.skip) notRun[one.name] = `Skipped: ${one.skip}`;
      } catch (error) {
        notRun[one.name] = `Failed: ${(error as Error).message}`;
        process.exitCode = 1;
      }
      const note = notRun[one.name];
      if (note) print(noteRow(one.name, note));
    }
  }
  const judged = results.filter(({ met }) => met !== undefined);
  print(
    `\nTargets met: ${judged.filter(({ met }) => met).length} of ${judged.length}, in ${Math.round(process.uptime())} s.`,
  );
  if (json) console.log(JSON.stringify({ machine, results, notRun }, null, 2));
}

const [first = '', ...rest] = process.argv.slice(2);
if (studies.includes(first)) {
  run('tsx', join(root, `bench/${first}.ts`), ...rest);
  process.exit();
}

const { values: flags, positionals: names } = readArguments();
const unknown = names.find((name) => !Object.hasOwn(groups, name) && !cases.some((one) => one.name === name));
if (unknown)
  refuse(
    studies.includes(unknown)
      ? `Name "${unknown}" first, and alone.`
      : `No case or group is called "${unknown}".`,
  );

if (flags.help) console.log(usage);
else if (flags.list) {
  for (const [group, members] of Object.entries(groups))
    console.log(`${group}: ${members.map(({ name }) => name).join(' ')}`);
  console.log(`Only when named: ${studies.join(' ')}`);
} else {
  const pace = flags.quick ? { rounds: 3, ms: 80 } : { rounds: 5, ms: 200 };
  const profiling = { rounds: 1, ms: flags.quick ? 500 : 2000, alone: true, profile: true };
  await measure(names, flags.profile ? profiling : { ...pace, alone: flags.alone }, flags.json);
}
