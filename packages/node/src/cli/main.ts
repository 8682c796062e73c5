import { ArgumentError } from '@ragtier/core';
import { messageOf } from '@ragtier/core/backend';
import manifest from '../../package.json' with { type: 'json' };
import { clear, invalidate } from './change.js';
import { Args, type Command, EXIT, helpFor, type Surroundings } from './command.js';
import { inert, oneLine, table, toJson } from './format.js';
import { inspect } from './inspect.js';
import { replay } from './replay.js';
import { stats } from './stats.js';

interface Output {
  readonly isTTY?: boolean;
  write(text: string): unknown;
}

export interface Process extends Pick<Surroundings, 'env' | 'stdin'> {
  readonly stdout: Output;
  readonly stderr: Output;
}

const COMMANDS = new Map<string, Command>(Object.entries({ replay, stats, inspect, invalidate, clear }));

const HELP = `Size a ragtier cache from a query log, and look after one that is running.

Usage: ragtier <command> [options]

${table(
  Array.from(COMMANDS, ([name, { summary }]) => [name, summary]),
  2,
)}

Run ragtier <command> --help for its options, or ragtier --version.
Exit codes: 0 done, 1 failed, 2 wrong arguments, 3 inspect found no entry.`;

/** A URL typed in the wrong place comes back in a message as a name or a path. */
const withoutPasswords = (text: string) =>
  text.replace(/(rediss?:\/+|[\w.-]*:(?=\S*@)).*@/gi, '$1***@').replace(/(password=)[^&\s]*/gi, '$1***');

/** Runs one command line, and gives its exit code. It never rejects. */
export async function main(argv: readonly string[], process: Process): Promise<number> {
  const { stdout, stderr, env } = process;
  const [name = '', ...rest] = argv[0] === 'help' ? [...argv.slice(1, 2), '--help'] : argv;
  const command = COMMANDS.get(name);
  let isShowingProgress = false;
  function progress(step: string): void {
    if (stderr.isTTY && env.TERM !== 'dumb' && (step || isShowingProgress)) stderr.write(`\r\x1b[K${step}`);
    isShowingProgress = step !== '';
  }
  function print(output: Output, text: string, exitCode: number = EXIT.done): number {
    progress('');
    output.write(`${inert(text)}\n`);
    return exitCode;
  }

  try {
    if (name === '--version' || name === '-v') return print(stdout, manifest.version);
    if (name === '--help' || name === '-h') return print(stdout, HELP);
    if (argv.length === 0) return print(stderr, HELP, EXIT.usage);
    if (!command) {
      throw new ArgumentError(
        `${JSON.stringify(name)} is not a command. Start with one of: ${[...COMMANDS.keys()].join(', ')}.`,
      );
    }
    const args = new Args(rest, command);
    if (args.has('help')) return print(stdout, helpFor(command));
    const { data, text, exitCode } = await command.run(args, { env, stdin: process.stdin, progress });
    return print(stdout, args.has('json') ? toJson(data) : text, exitCode);
  } catch (error) {
    const message = `ragtier: ${withoutPasswords(oneLine(messageOf(error)))}`;
    if (!(error instanceof ArgumentError)) return print(stderr, message, EXIT.failed);
    return print(stderr, `${message}\nSee ragtier ${command ? `${name} ` : ''}--help.`, EXIT.usage);
  }
}
