import { h } from '../lib/dom.js';
import { button } from './button.js';
import { dialog } from './dialog.js';
import { field, textarea } from './form.js';
import { icon } from './icon.js';

/** showSecret shows a token, which the daemon gives out only once. more goes below it. */
export function showSecret({ title, text, secret, more }) {
  const box = textarea({ readonly: true, rows: 4, value: secret, onfocus: () => box.select() });
  async function copy({ currentTarget }) {
    await navigator.clipboard.writeText(secret).then(() => currentTarget.replaceChildren(icon('check'), 'Copied'), () => box.focus());
  }
  return dialog({ title, text, content: [field('Token', box), h('.actions', button('Copy', { icon: 'copy', onclick: copy })), more] });
}
