import { excerpt, RowError } from './errors.js';

export const ROLES = ['query', 'time', 'scope', 'size'] as const;
export type Role = (typeof ROLES)[number];

/** The columns that the user chose: a name, a number from 1, or `none`. */
export type Choices = Partial<Record<Role, string>>;

/** One request, as the log has it. */
export type Row = Partial<Record<Role, unknown>>;

/** Most telling first. A user id is not here: most results are shared between users. */
const NAMES: Record<Role, readonly string[]> = {
  query:
    'query querytext searchquery userquery searchterm searchterms q question queries prompt search keyword text'.split(
      ' ',
    ),
  time: 'timestamp ts datetime querytime eventtime createdat requestedat timestampms timestamputc time date'.split(
    ' ',
  ),
  scope: ['scope', 'tenant', 'tenantid'],
  size: ['resultbytes', 'sizebytes', 'responsebytes', 'bytes', 'resultsize', 'responsesize', 'size'],
};

/** `Search Term`, `search_term` and `searchTerm` are one name. */
export const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** The name among `names` that plays the role, if there is one. */
export function findName(
  names: readonly string[],
  role: Role,
  choice: string | undefined,
): string | undefined {
  if (choice === 'none') return undefined;
  if (choice !== undefined && names.includes(choice)) return choice;
  for (const wanted of choice === undefined ? NAMES[role] : [plain(choice)]) {
    const found = names.find((name) => wanted !== '' && plain(name) === wanted);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Where each role is in a row of a table. The time may take two columns, a date and a time of day. */
export function placeColumns(header: readonly string[], choices: Choices): Record<Role, number[]> {
  function place(role: Role): number[] {
    const choice = choices[role];
    const name = findName(header, role, choice);
    if (name === undefined) {
      if (Number(choice) >= 1 && header[Number(choice) - 1] !== undefined) return [Number(choice) - 1];
      if (role !== 'query' && (choice === undefined || choice === 'none')) return [];
      const wanted = choice === undefined ? `for the ${role}` : excerpt(choice);
      throw new RowError(
        `there is no column ${wanted} among ${header.map(excerpt).join(', ')}. Choose one with --${role}-column.`,
      );
    }
    if (header.indexOf(name) !== header.lastIndexOf(name)) {
      throw new RowError(
        `two columns are named ${excerpt(name)}. Give --${role}-column a number, counting from 1.`,
      );
    }
    const date = choice === undefined && plain(name) === 'time' ? findName(header, role, 'date') : undefined;
    return [...(date === undefined ? [] : [header.indexOf(date)]), header.indexOf(name)];
  }
  return { query: place('query'), time: place('time'), scope: place('scope'), size: place('size') };
}
