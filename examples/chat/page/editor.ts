import type { Document } from '../protocol.js';
import { api } from './api.js';
import { byId } from './dom.js';

const dialog = byId<HTMLDialogElement>('editor');
const name = byId<HTMLInputElement>('name');
const text = byId<HTMLTextAreaElement>('text');
const problem = byId('editor-problem');

/** The version being edited, which the server checks so that one tab cannot overwrite another's edit. */
let version: string | undefined;

function show(id: string, opened?: Document, line = 0): void {
  version = opened?.version;
  name.value = id;
  name.readOnly = opened !== undefined;
  text.value = opened?.text ?? '';
  problem.textContent = '';
  byId('remove').hidden = !opened;
  dialog.showModal();
  const caret = text.value.split('\n', line).reduce((length, row) => length + row.length + 1, 0);
  // A text area scrolls to its caret when it gains focus.
  text.setSelectionRange(caret, caret);
  (opened ? text : name).focus();
}

export async function openDocument(id: string, line = 0): Promise<void> {
  try {
    show(id, await api<Document>('document', { id }), line);
    byId('documents-problem').textContent = '';
  } catch (error) {
    byId('documents-problem').textContent = (error as Error).message;
  }
}

/** The page does not tell its own cache: the server does, through the feed, in every tab at once. */
async function send(method: 'PUT' | 'DELETE', json?: object): Promise<void> {
  try {
    await api('document', { id: name.value, ...(version && { version }) }, { method, json });
    dialog.close();
  } catch (error) {
    problem.textContent = (error as Error).message;
  }
}

dialog.onsubmit = (event) => {
  event.preventDefault();
  void send('PUT', { text: text.value });
};
// Closing gives focus back to the button that opened it, which the edit is about to redraw.
dialog.onclose = () => byId('question').focus({ preventScroll: true });
byId('remove').onclick = () => send('DELETE');
byId('cancel').onclick = () => dialog.close();
byId('add').onclick = () => show('');
