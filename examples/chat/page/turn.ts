import type { Lookup } from 'ragtier';
import type { Answer, Passage } from '../protocol.js';
import { search } from './cache.js';
import { button, element } from './dom.js';
import { openDocument } from './editor.js';
import { tierName } from './tiers.js';

function badge({ source, value }: Lookup<Answer>, time: number): HTMLElement {
  // To the page's cache the server is the origin, and the server has tiers of its own.
  const tier = source === 'origin' ? value.source : source;
  const place = tier === 'origin' ? '' : source === 'origin' ? 'Server ' : 'Browser ';
  const duration = time < 0.1 ? '<0.1' : time.toFixed(time < 10 ? 1 : 0);
  return element('span', { className: `badge ${tier}` }, `${place}${tierName(tier)} · ${duration} ms`);
}

function quote({ document, heading, line, blocks }: Passage, rank: number): HTMLElement {
  const cite = button(document, () => openDocument(document, line), 'link');
  return element(
    'details',
    { open: rank === 0 },
    element('summary', {}, `[${rank + 1}] ${heading || document}`),
    element(
      'blockquote',
      {},
      ...blocks.map(({ kind, text }) => element(kind === 'code' ? 'pre' : 'p', {}, text)),
    ),
    element('p', { className: 'note' }, 'From ', element('cite', {}, cite)),
  );
}

/** A question and its answer, which is replaced when it no longer stands. */
export class Turn {
  readonly view: HTMLElement;
  readonly #status = element('p', { className: 'row note' }, 'Searching…');
  readonly #passages = element('div', { className: 'passages' });
  #shown: Lookup<Answer> | undefined;
  #queue = Promise.resolve();
  #expiry: ReturnType<typeof setTimeout> | undefined;

  constructor(readonly question: string) {
    const answer = element('div', { className: 'answer' }, this.#status, this.#passages);
    this.view = element('article', {}, element('h2', { className: 'question' }, question), answer);
  }

  /** Calls take turns: a change that arrives during a search is checked against that search's answer. */
  refresh(): Promise<void> {
    this.#queue = this.#queue.then(() => this.#update()).catch((error) => this.#fail(error));
    return this.#queue;
  }

  async #update(): Promise<void> {
    if (!this.view.isConnected) return;
    // Another turn or tab may have loaded a newer answer already, so being cached is not enough.
    const cached = this.#shown && (await search.peek(this.question));
    const current = cached && cached.loadedAt === this.#shown?.loadedAt ? cached : await this.#search();
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.refresh(), Math.max(250, current.expiresAt - Date.now()));
  }

  async #search(): Promise<Lookup<Answer>> {
    const start = performance.now();
    const found = await search.lookup(this.question);
    const { passages } = found.value;
    this.#status.replaceChildren(badge(found, performance.now() - start));
    // If the passages are the same, leave them open, selected and focused as the reader had them.
    if (JSON.stringify(passages) !== JSON.stringify(this.#shown?.value.passages)) {
      if (this.#shown) this.#status.append('Updated: a document changed');
      this.#passages.replaceChildren(...passages.map(quote));
      if (passages.length === 0) this.#passages.append(element('p', {}, 'No document matches that.'));
    }
    this.#shown = found;
    return found;
  }

  #fail(error: Error): void {
    this.#shown = undefined;
    this.#passages.replaceChildren();
    const retry = button('Try again', () => this.refresh());
    this.#status.replaceChildren(element('span', { className: 'problem' }, error.message), retry);
  }
}
