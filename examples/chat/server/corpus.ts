import { setTimeout as sleep } from 'node:timers/promises';
import type { Cache } from 'ragtier';
import type { Document, Listing } from '../protocol.js';
import type { Engine } from './engine.js';
import { documentOf, type Folder } from './folder.js';
import type { Edit, Overlay } from './overlay.js';
import { passagesOf } from './passages.js';

type Versions = Map<string, string>;

/** The key under which the cache remembers which documents its answers came from. */
const MANIFEST = 'manifest';

export class Conflict extends Error {
  readonly statusCode = 409;
}

const versionsOf = (documents: Map<string, Document>): Versions =>
  new Map(Array.from(documents, ([id, { version }]) => [id, version]));

const differences = (before: Versions, after: Versions) =>
  [...new Set([...before.keys(), ...after.keys()])].filter((id) => before.get(id) !== after.get(id));

/** Keeps the search engine and the cache in step with the folder and the page's edits. */
export class Corpus {
  documents = new Map<string, Document>();
  #files = new Map<string, Document>();
  #edits = new Map<string, Edit>();
  #indexed: Versions = new Map();
  #isAnnounced = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: Folder,
    private readonly overlay: Overlay,
    private readonly engine: Engine,
    private readonly cache: Cache,
  ) {}

  list(): Listing[] {
    return [...new Set([...this.#files.keys(), ...this.#edits.keys()])].sort().map((id) => {
      const edit = this.#edits.get(id);
      return { id, edit: edit && (!edit.document ? 'removed' : edit.hides ? 'edited' : 'added') };
    });
  }

  /** Saves a document, or with no `text` removes it, provided that it is still at `version`. */
  edit(id: string, version: string | undefined, text?: string): Promise<void> {
    return this.sync(() => {
      if (this.documents.get(id)?.version !== version) {
        throw new Conflict(version ? `${id} has changed since you opened it.` : `${id} already exists.`);
      }
      const document = text === undefined ? undefined : documentOf(text);
      const hides = this.#files.get(id)?.version;
      if (document?.version === hides) this.#edits.delete(id);
      else this.#edits.set(id, { document, hides });
    });
  }

  /** Goes back to what is in the folder. */
  restore(id: string): Promise<void> {
    return this.sync(() => this.#edits.delete(id));
  }

  /** Resolves once no answer from before a change can be served. Calls take turns. */
  sync(changeEdits?: () => void): Promise<void> {
    const done = this.#queue.then(async () => {
      await this.#read();
      if (changeEdits) {
        changeEdits();
        await this.overlay.write(this.#edits);
        await this.#read();
      }
      await this.#apply();
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  /** Polls, because file events go missing on network drives and in containers. */
  async watch(signal: AbortSignal, onError: (error: unknown) => void): Promise<void> {
    while (!signal.aborted) {
      const start = performance.now();
      await this.sync().catch((error) => signal.aborted || onError(error));
      const rest = Math.min(Math.max(300, 20 * (performance.now() - start)), 3000);
      await sleep(rest, undefined, { signal }).catch(() => {});
    }
  }

  async #read(): Promise<void> {
    const [files, edits] = await Promise.all([this.folder.scan(), this.overlay.read()]);
    const documents = new Map(files);
    const hasGivenWay = [...edits].some(
      ([id, { hides }]) => files.has(id) && files.get(id)?.version !== hides,
    );
    for (const [id, { document, hides }] of edits) {
      // The file has changed since the edit in the page, and the later of the two wins.
      if (files.get(id)?.version !== hides) edits.delete(id);
      else if (document) documents.set(id, document);
      else documents.delete(id);
    }
    // Or the edit would come back if the file were reverted.
    if (hasGivenWay) await this.overlay.write(edits);
    [this.#files, this.#edits, this.documents] = [files, edits, documents];
  }

  async #apply(): Promise<void> {
    const now = versionsOf(this.documents);
    const changed = differences(this.#indexed, now);
    if (changed.length === 0 && this.#isAnnounced) return;
    this.#isAnnounced = false;

    // The manifest outlives the process, so a start finds what changed while nothing was running.
    const before = await this.cache.get<Versions>(MANIFEST);
    // It is absent during a change. If we stop half-way, the next start then trusts no answer.
    await this.cache.delete(MANIFEST);
    const vectors = await this.engine.index(
      new Map(changed.map((id) => [id, passagesOf(id, this.documents.get(id)?.text ?? '')])),
    );
    // Another process on this folder may have brought the manifest up to date while our index was behind.
    const overtaken = this.#indexed.size > 0 ? changed : [];
    this.#indexed = now;

    // The index first, the cache second: the other way round, a search in between would cache the old text.
    const { documents } = this.cache;
    if (!before) await documents.updated([...overtaken, ...now.keys()]);
    else {
      const announcements = Array.from(new Set([...overtaken, ...differences(before, now)]), (id) => {
        // Keyword scores depend on the whole corpus, so there a removal can reorder any answer, as an update can.
        if (!now.has(id)) return vectors ? documents.removed(id) : documents.updated(id);
        // Given the new vectors, the cache keeps every answer that none of them could enter.
        const options = vectors?.has(id) ? { vectors: vectors.get(id) } : {};
        return before.has(id) ? documents.updated(id, options) : documents.added(id, options);
      });
      await Promise.all(announcements);
    }
    await this.cache.set(MANIFEST, now, { ttl: Number.POSITIVE_INFINITY });
    this.#isAnnounced = true;
  }
}
