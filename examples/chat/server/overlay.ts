import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Document } from '../protocol.js';

export interface Edit {
  /** Left out if the document was removed. */
  document?: Document;
  /** The version of the file that it hides, if there is one. */
  hides?: string;
}

/** Edits made in the page. They lie over the folder, in a file of their own, so the folder is never written. */
export class Overlay {
  constructor(private readonly path: string) {}

  async read(): Promise<Map<string, Edit>> {
    try {
      return new Map(JSON.parse(await readFile(this.path, 'utf8')));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return new Map();
      throw new Error(`Cannot read the page's edits. Mend or delete ${this.path}.`, { cause: error });
    }
  }

  async write(edits: Map<string, Edit>): Promise<void> {
    const draft = `${this.path}.${process.pid}`;
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    await writeFile(draft, JSON.stringify([...edits]), { mode: 0o600 });
    await rename(draft, this.path);
  }
}
