/** Strings become text nodes, so nothing in a document is ever read as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (label: string, onclick: () => unknown, className = '') =>
  element('button', { type: 'button', className, onclick }, label);

export const byId = <Type extends HTMLElement>(id: string) => document.getElementById(id) as Type;
