export type SqlValue = number | string | Uint8Array | null;

/** Runs a prepared statement to its end, and gives its rows as arrays (none, for a plain write). */
export type SqlStatement<Row = SqlValue[]> = (...params: SqlValue[]) => Row[];

/** The little that the shared SQL asks of a synchronous SQLite binding. */
export interface SqlDriver {
  /** Runs any number of statements, which take no parameters. */
  exec(sql: string): void;
  prepare(sql: string): SqlStatement;
}

/** One connection. Each distinct text is prepared once, so SQL can stand where it is used. */
export class Sql {
  readonly #driver: SqlDriver;
  readonly #statements = new Map<string, SqlStatement>();

  constructor(driver: SqlDriver) {
    this.#driver = driver;
  }

  exec(text: string): void {
    this.#driver.exec(text);
  }

  run<Row extends SqlValue[]>(text: string, ...params: SqlValue[]): Row[] {
    let statement = this.#statements.get(text);
    if (!statement) {
      statement = this.#driver.prepare(text);
      this.#statements.set(text, statement);
    }
    return statement(...params) as Row[];
  }

  /** The first column of the first row, or 0 if there is none. */
  number(text: string, ...params: SqlValue[]): number {
    return this.run<[number | null]>(text, ...params)[0]?.[0] ?? 0;
  }

  /** Runs `work` on one snapshot. */
  read<T>(work: () => T): T {
    return this.#transaction('BEGIN', work);
  }

  /** Takes the write lock first: a snapshot cannot be upgraded once another process has written. */
  write<T>(work: () => T): T {
    return this.#transaction('BEGIN IMMEDIATE', work);
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.run(begin);
    try {
      const result = work();
      this.run('COMMIT');
      return result;
    } catch (error) {
      try {
        this.run('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has already rolled back.
      }
      throw error;
    }
  }
}
