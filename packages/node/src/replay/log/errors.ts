/** A fault in one row, which the reader turns into a message that names the line. */
export class RowError extends Error {}

/** Enough of a value to recognise it by. */
export const excerpt = (text: string): string =>
  JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);

export const atLine = (line: number, problem: string): Error => new Error(`line ${line}: ${problem}`);
