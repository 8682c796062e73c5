import type { Engine } from './engine.js';

/** File names and headings may hold control characters, which a terminal would obey. */
const printable = (text: string) => text.replace(/[^\P{Cc}\n]/gu, '\uFFFD');

export const say = (text = '') => console.log(printable(text));

let lastWarning = '';

export function warn(trouble: unknown): void {
  const message = trouble instanceof Error ? trouble.message : String(trouble);
  if (message !== lastWarning) console.error(printable(message));
  lastWarning = message;
}

/** A bar that redraws itself, or a line for each tenth if the output is not a terminal. */
export function progressBar(label: string, total: number): (done: number) => void {
  let tenths = -1;
  return (done) => {
    const line = `${label} ${'█'.repeat((30 * done) / total).padEnd(30, '░')} ${done}/${total}`;
    if (process.stdout.isTTY) process.stdout.write(`\r${line}${done === total ? '\n' : ''}`);
    else if (Math.floor((10 * done) / total) > tenths) say(line);
    tenths = Math.floor((10 * done) / total);
  };
}

/** Asks each question twice, and prints who answered. */
export async function demonstrate(engine: Engine, questions: string[]): Promise<void> {
  for (const question of questions) {
    say(`\n${question}`);
    for (const attempt of ['first', 'again']) {
      const start = performance.now();
      const { source, value } = await engine.search(question);
      const time = `${(performance.now() - start).toFixed(2)} ms`;
      const best = value[0] ? [value[0].document, value[0].heading].filter(Boolean).join(': ') : 'no match';
      say(`  ${attempt}  ${source.padEnd(6)} ${time.padStart(10)}  ${best}`);
    }
  }
}
