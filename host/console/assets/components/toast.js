// Brief word of what an action did.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { icon } from './icon.js';

const shownMax = 3;
const lifetimeMs = 6000;

/** toasts is where they appear. The shell puts it on the page. */
export const toasts = h('.toasts', { role: 'status' });

/** toast says that something was done. link is {label, href}. With the tone 'warn' or 'bad' it stays until it is dismissed. */
export function toast(text, { tone = 'good', link } = {}) {
  const dismiss = () => element.remove();
  const element = h('.toast', { class: tone },
    icon(tone === 'good' ? 'ok' : 'warning'),
    h('p.message', text),
    link && h('a', { href: link.href, onclick: dismiss }, link.label),
    h('button.button.quiet.small.icon-only', { type: 'button', 'aria-label': 'Dismiss', onclick: dismiss }, icon('close')));
  toasts.append(element);
  if (toasts.children.length > shownMax) toasts.firstChild.remove();
  if (tone === 'good') setTimeout(dismiss, lifetimeMs);
}

export function toastError(error) {
  if (error.name === 'AbortError') return; // the user has gone to another view
  if (error.status === undefined) reportError(error); // a fault of the console's own
  toast(sentence(error.message), { tone: 'bad' });
}
