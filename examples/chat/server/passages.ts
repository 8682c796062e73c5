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

/** A document's headings, paragraphs and code, in order and without their markup. */
function* blocksOf(text: string): Generator<Block | { kind: 'heading'; text: string; level: number }> {
  const tokens = markdown.parse(text.replace(/\r\n?/g, '\n').replace(FRONT_MATTER, ''), {});
  let cells: string[] = [];
  for (const [at, token] of tokens.entries()) {
    if (token.type === 'fence' || token.type === 'code_block') yield { kind: 'code', text: token.content };
    if (token.type === 'tr_close') yield { kind: 'prose', text: cells.join(' · ') };
    if (token.type === 'tr_open') cells = [];
    if (token.type !== 'inline') continue;
    const parts = (token.children ?? []).map((part) => (part.type.endsWith('break') ? ' ' : part.content));
    const plain = parts.join('').replace(INVISIBLE, '').trim();
    const { type, tag = '' } = tokens[at - 1] ?? {};
    if (type === 'heading_open') yield { kind: 'heading', text: plain.slice(0, 200), level: Number(tag[1]) };
    else if (tag === 'td' || tag === 'th') cells.push(plain);
    else yield { kind: 'prose', text: plain };
  }
}

export const textOf = ({ blocks }: Passage) => blocks.map((block) => block.text).join('\n');

/** Cuts a document at its headings, and long sections between paragraphs. */
export function passagesOf(document: string, text: string): Passage[] {
  const passages: Passage[] = [];
  const headings: string[] = [];
  let open: Passage | undefined;
  for (const block of blocksOf(text)) {
    if (block.kind === 'heading') {
      headings.length = block.level;
      headings[block.level - 1] = block.text;
      open = undefined;
      continue;
    }
    for (const piece of block.text.match(PIECE) ?? []) {
      if (!open || textOf(open).length + piece.length > PASSAGE_LENGTH) {
        open = { document, heading: headings.filter(Boolean).slice(-2).join(' › '), blocks: [] };
        passages.push(open);
      }
      open.blocks.push({ kind: block.kind, text: piece.trimEnd() });
    }
  }
  // A note that is nothing but a heading can still be found.
  const title = headings.filter(Boolean).join(' › ');
  if (passages.length === 0 && title)
    return [{ document, heading: '', blocks: [{ kind: 'prose', text: title }] }];
  return passages;
}
