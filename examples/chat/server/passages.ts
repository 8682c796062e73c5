import MarkdownIt from 'markdown-it';
import type { Block, Passage } from '../protocol.js';

const PASSAGE_LENGTH = 900;
const FRONT_MATTER = /^---[ \t]*\n(?=(?:#[^\n]*\n|\n)*["']?[\w-]+["']?:).*?\n(?:---|\.\.\.)[ \t]*(?:\n|$)/s;
/** Anchors and comments, which no reader of the rendered page would see. */
const INVISIBLE = /<a (?:id|name)="[^"]*"><\/a>|<!--.{0,2000}?-->/g;
/** Up to a passage's length, ending between words if it can. */
const PIECE = new RegExp(`.{1,${PASSAGE_LENGTH}}(?:\\s|$)|.{${PASSAGE_LENGTH}}`, 'gsu');

// With `html` off, as it is by default, tags stay plain text.
const markdown = new MarkdownIt();

type Part = (Block | { kind: 'heading'; text: string; level: number }) & { line: number };

/** A document's headings, paragraphs and code, in order and without their markup. */
function* partsOf(text: string): Generator<Part> {
  const body = text.replace(/\r\n?/g, '\n').replace(FRONT_MATTER, (matter) => matter.replace(/[^\n]/g, ''));
  const tokens = markdown.parse(body, {});
  let cells: string[] = [];
  let line = 0;
  for (const [at, { type, content, children, map }] of tokens.entries()) {
    line = map?.[0] ?? line;
    if (type === 'fence' || type === 'code_block') yield { kind: 'code', text: content, line };
    if (type === 'tr_open') cells = [];
    if (type === 'tr_close') yield { kind: 'prose', text: cells.join(' · '), line };
    if (type !== 'inline') continue;
    const spans = (children ?? []).map((span) => (span.type.endsWith('break') ? ' ' : span.content));
    const plain = spans.join('').replace(INVISIBLE, '').trim();
    const tag = tokens[at - 1]?.tag ?? '';
    if (/^h\d$/.test(tag)) yield { kind: 'heading', text: plain.slice(0, 200), level: Number(tag[1]), line };
    else if (tag === 'td' || tag === 'th') cells.push(plain);
    else yield { kind: 'prose', text: plain, line };
  }
}

export const textOf = ({ blocks }: Passage) => blocks.map((block) => block.text).join('\n');

/** Cuts a document at its headings, and long sections between paragraphs. */
export function passagesOf(document: string, text: string): Passage[] {
  const passages: Passage[] = [];
  const headings: string[] = [];
  let open: Passage | undefined;
  for (const block of partsOf(text)) {
    if (block.kind === 'heading') {
      headings.length = block.level;
      headings[block.level - 1] = block.text;
      open = undefined;
      continue;
    }
    for (const piece of block.text.match(PIECE) ?? []) {
      if (!open || textOf(open).length + piece.length > PASSAGE_LENGTH) {
        open = {
          document,
          heading: headings.filter(Boolean).slice(-2).join(' › '),
          line: block.line,
          blocks: [],
        };
        passages.push(open);
      }
      open.blocks.push({ kind: block.kind, text: piece.trimEnd() });
    }
  }
  // A note that is nothing but a heading can still be found.
  const title = headings.filter(Boolean).join(' › ');
  if (passages.length === 0 && title)
    return [{ document, heading: '', line: 0, blocks: [{ kind: 'prose', text: title }] }];
  return passages;
}
