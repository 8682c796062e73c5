import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { Document } from '../protocol.js';

export const MARKDOWN = /\.(md|markdown|mdx)$/i;
export const MAX_BYTES = 2 * 2 ** 20;

export const hash = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 16);
export const documentOf = (text: string): Document => ({ text, version: hash(text) });

const utf8 = new TextDecoder('utf-8', { fatal: true });
const contains = (folder: string, path: string) => join(path, sep).startsWith(join(folder, sep));

/** The Markdown files under a folder. It only ever reads. */
export class Folder {
  #known = new Map<string, { stamp: string; document: Document }>();
  #skipped = new Set<string>();

  /** `root` is a real path, with no links in it. */
  constructor(
    private readonly root: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** The documents by id. A file is read again only if it has changed. */
  async scan(): Promise<Map<string, Document>> {
    const [known, skipped] = [this.#known, this.#skipped];
    this.#known = new Map();
    this.#skipped = new Set();
    for await (const [id, stats] of this.#walk('', [this.root])) {
      const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
      const before = known.get(id);
      try {
        const document = before?.stamp === stamp ? before.document : await this.#read(id, stats);
        this.#known.set(id, { stamp, document });
      } catch (error) {
        this.#skip(id, error);
      }
    }
    for (const message of this.#skipped) if (!skipped.has(message)) this.warn(message);
    return new Map(Array.from(this.#known, ([id, { document }]) => [id, document]));
  }

  async #read(id: string, { size }: Stats): Promise<Document> {
    if (size > MAX_BYTES) throw new Error('it is larger than 2 MB; split it into smaller files');
    return documentOf(utf8.decode(await readFile(join(this.root, id))));
  }

  /** `trees` holds the root, and the target of each link that has been followed. */
  async *#walk(prefix: string, trees: string[]): AsyncGenerator<[string, Stats]> {
    const entries = await readdir(join(this.root, prefix), { withFileTypes: true }).catch((error) => {
      this.#skip(prefix || this.root, error);
      return [];
    });
    for (const entry of entries) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      if (entry.isFile() && !MARKDOWN.test(entry.name)) continue;
      const id = prefix + entry.name;
      try {
        if (entry.isSymbolicLink()) {
          const target = await realpath(join(this.root, id));
          // A link into what is being read would repeat it, and a link to above it would loop.
          if (trees.some((tree) => contains(tree, target) || contains(target, tree))) continue;
          trees.push(target);
        }
        const stats = await stat(join(this.root, id));
        if (stats.isDirectory()) yield* this.#walk(`${id}/`, trees);
        else if (stats.isFile() && MARKDOWN.test(id)) yield [id, stats];
      } catch (error) {
        this.#skip(id, error);
      }
    }
  }

  #skip(id: string, error: unknown): void {
    this.#skipped.add(`Skipped ${id}: ${(error as Error).message}`);
  }
}
