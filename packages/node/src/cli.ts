#!/usr/bin/env node
import { EXIT } from './cli/command.js';
import { main } from './cli/main.js';

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader that has seen enough, such as `head`, is no failure.
  if (error.code === 'EPIPE') return;
  process.stderr.write(`ragtier: could not write the output: ${error.message}\n`);
  process.exit(EXIT.failed);
});
// There is nowhere left to report this.
process.stderr.on('error', () => {});

process.exitCode = await main(process.argv.slice(2), process);
