import type { About } from '../protocol.js';
import { api } from './api.js';
import { about, cache } from './cache.js';
import { showDocuments } from './documents.js';
import { button, byId } from './dom.js';
import { showTiers } from './tiers.js';
import { Turn } from './turn.js';

const MAX_TURNS = 30;
const input = byId<HTMLInputElement>('question');
const turns: Turn[] = [];

/** Only the questions are kept across a reload. Their answers come from the cache. */
function keepLast(count: number): void {
  while (turns.length > count) turns.shift()?.view.remove();
  sessionStorage.setItem(about.cacheName, JSON.stringify(turns.map((turn) => turn.question)));
}

async function ask(question: string): Promise<void> {
  const turn = new Turn(question);
  turns.push(turn);
  byId('turns').append(turn.view);
  keepLast(MAX_TURNS);
  await turn.refresh();
  turn.view.scrollIntoView({ block: 'nearest' });
  await showTiers();
}

let isRefreshDue = false;

/** Saving many files gives many events, and one look serves them all. */
function refreshSoon(): void {
  if (isRefreshDue) return;
  isRefreshDue = true;
  setTimeout(() => {
    isRefreshDue = false;
    for (const turn of turns) void turn.refresh();
    void showDocuments();
  }, 20);
}

// One event for a change from anywhere: this tab, another tab, or a file on the server's disk.
cache.on('change', refreshSoon);
cache.on('recovered', refreshSoon);
// A feed that starts afresh begins with `clear`: the server may have come back with another folder.
cache.on('change', async ({ kind }) => {
  if (kind === 'clear' && (await api<About>('about')).cacheName !== about.cacheName) location.reload();
});

byId('ask').onsubmit = (event) => {
  event.preventDefault();
  if (input.value.trim()) void ask(input.value.trim());
  input.value = '';
};
byId('clear').onclick = () => keepLast(0);
byId('title').textContent = about.title;
byId('suggestions').append(...about.questions.map((question) => button(question, () => ask(question))));
input.focus();

for (const question of JSON.parse(sessionStorage.getItem(about.cacheName) ?? '[]')) void ask(question);
void showDocuments();
void showTiers();
// Other tabs fill the server's tiers too.
setInterval(() => document.hidden || showTiers(), 1000);
