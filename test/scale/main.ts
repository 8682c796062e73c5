import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { TRIALS } from './trials.ts';

/* Runs the trials whose names contain any of the arguments, or all, each in a process of its own. */

const { values, positionals } = parseArgs({ options: { here: { type: 'string' } }, allowPositionals: true });

function runEach(): void {
  const chosen = Object.entries(TRIALS).filter(
    ([name]) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
  );
  if (chosen.length === 0) throw new Error(`No such trial. There are:\n${Object.keys(TRIALS).join('\n')}`);
  const failed = chosen.filter(([name, { seconds, flags = [] }]) => {
    console.log(name);
    const script = [
      '--import',
      'tsx',
      '--expose-gc',
      ...flags,
      fileURLToPath(import.meta.url),
      '--here',
      name,
    ];
    const { status, error } = spawnSync(process.execPath, script, {
      stdio: 'inherit',
      timeout: 1000 * seconds,
    });
    if (error) console.log(`  ${error.message}`);
    return status !== 0;
  });
  console.log(failed.length > 0 ? `\nFailed: ${failed.map(([name]) => name).join('; ')}` : '\nPassed.');
  process.exitCode = failed.length > 0 ? 1 : 0;
}

if (values.here === undefined) runEach();
else {
  // Exiting by this road removes the temporary files.
  process.on('SIGTERM', () => process.exit(1)).on('SIGINT', () => process.exit(1));
  await TRIALS[values.here]?.run();
}
