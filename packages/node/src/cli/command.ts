import { parseArgs } from 'node:util';
import { ArgumentError } from '@ragtier/core';
import { type Check, messageOf } from '@ragtier/core/backend';
import { table } from './format.js';

export const EXIT = { done: 0, failed: 1, usage: 2, notFound: 3 } as const;

export interface Flag {
  readonly help: string;
  /** What its value is called in the help. A flag without one is a switch. */
  readonly value?: string;
  readonly repeats?: boolean;
}

/** What a command may use of its process. */
export interface Surroundings {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly stdin: AsyncIterable<Buffer> & { readonly isTTY?: boolean };
  /** Shows what is going on, if anyone is watching. */
  progress(step: string): void;
}

export interface Answer {
  /** For `--json`. */
  readonly data: object;
  readonly text: string;
  readonly exitCode?: number;
}

export interface Command {
  readonly summary: string;
  readonly usage: readonly string[];
  readonly details: string;
  readonly flags: Readonly<Record<string, Flag>>;
  /** How many arguments it takes besides flags. */
  readonly operands: number;
  run(args: Args, surroundings: Surroundings): Promise<Answer>;
}

const COMMON_FLAGS: Command['flags'] = {
  json: { help: 'Print JSON' },
  help: { help: 'Print this help' },
};

/** A command's arguments. A wrong one throws `ArgumentError`. */
export class Args {
  readonly operands: readonly string[];
  readonly #values: Record<string, (string | boolean)[] | undefined>;

  constructor(argv: readonly string[], command: Command) {
    const flags = { ...command.flags, ...COMMON_FLAGS };
    const options = Object.entries(flags).map(([name, { value }]) => {
      const type = value ? ('string' as const) : ('boolean' as const);
      return [name, { type, multiple: true as const, ...(name === 'help' && { short: 'h' }) }] as const;
    });
    try {
      const parsed = parseArgs({
        args: [...argv],
        options: Object.fromEntries(options),
        allowPositionals: true,
      });
      this.operands = parsed.positionals;
      this.#values = parsed.values;
    } catch (error) {
      throw new ArgumentError(
        messageOf(error)
          .replace(/ To specify a positional.*/s, '')
          .replaceAll('\n', ' '),
      );
    }
    for (const [name, values = []] of Object.entries(this.#values)) {
      // An unset shell variable must not widen a command from one scope to all.
      if (values.includes('')) throw new ArgumentError(`--${name} is empty.`);
      if (values.length > 1 && !flags[name]?.repeats)
        throw new ArgumentError(`--${name} is given more than once.`);
    }
    if (this.operands.length > command.operands && !this.has('help')) {
      // It is not repeated, since it may be a URL or a piece of a password.
      throw new ArgumentError(
        'There is an argument too many. Each value needs its flag, and quotes if it has spaces.',
      );
    }
  }

  has(name: string): boolean {
    return this.#values[name] !== undefined;
  }

  list(name: string): string[] {
    return (this.#values[name] ?? []).map(String);
  }

  text(name: string): string | undefined {
    return this.list(name)[0];
  }

  /** The value as one of the cache's own checks reads it, with digits taken as a number. */
  checked<T>(name: string, check: Check<T>): T | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    return check(/^(\d*\.?\d+|Infinity)$/.test(text) ? Number(text) : text, `--${name}`);
  }

  json(name: string): unknown {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : JSON.parse(text);
    } catch (error) {
      throw new ArgumentError(`--${name} is not JSON: ${messageOf(error)}`);
    }
  }
}

export function helpFor({ summary, usage, details, flags }: Command): string {
  const rows = Object.entries({ ...flags, ...COMMON_FLAGS }).map(([name, { value, help }]) => [
    `--${name}${value ? ` <${value}>` : ''}`,
    help,
  ]);
  const lines = usage.map((line) => `  ragtier ${line}`).join('\n');
  return `${summary}.\n\nUsage:\n${lines}\n\n${details}\n\nOptions:\n${table(rows, 2)}`;
}
