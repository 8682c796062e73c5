import type { Listing } from '../protocol.js';
import { api } from './api.js';
import { button, byId, element } from './dom.js';
import { openDocument } from './editor.js';

let shown = '';

async function undo(id: string): Promise<void> {
  try {
    await api('edit', { id }, { method: 'DELETE' });
    byId('documents-problem').textContent = '';
    byId('add').focus();
  } catch (error) {
    byId('documents-problem').textContent = (error as Error).message;
  }
}

function item({ id, edit }: Listing): HTMLElement {
  const name = edit === 'removed' ? element('del', {}, id) : button(id, () => openDocument(id), 'link');
  if (!edit) return element('li', { className: 'row' }, name);
  const action = Object.assign(
    button('Undo', () => undo(id), 'link'),
    { ariaLabel: `Undo: ${id} ${edit}` },
  );
  return element(
    'li',
    { className: 'row' },
    name,
    element('span', { className: 'note' }, `${edit} · `, action),
  );
}

/** Lists the documents, those changed in the page first. */
export async function showDocuments(): Promise<void> {
  const listings = await api<Listing[]>('documents').catch(() => undefined);
  if (!listings || JSON.stringify(listings) === shown) return;
  shown = JSON.stringify(listings);
  listings.sort((a, b) => Number(!a.edit) - Number(!b.edit));
  byId('documents').replaceChildren(...listings.map(item));
}
