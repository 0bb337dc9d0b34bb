// Modal dialogs. The browser's own <dialog> keeps the focus inside, closes on Escape, and gives the focus back.

import { fill, h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { button, whileBusy } from './button.js';
import { notice } from './states.js';

/**
 * dialog shows content, and resolves when it closes: to what submit returned or true, or to undefined if it was dismissed.
 * submit(form) runs when the button named by action is pressed. What it throws is shown in the dialog, which stays open with
 * all that was typed; so it does if submit returns false. Without an action there is only Close.
 */
export function dialog({ title, text, content, action, submit, danger, wide }) {
  const { promise, resolve } = Promise.withResolvers();
  const problem = h('.dialog-problem', { role: 'alert' });
  const accept = action && button(action, { type: 'submit', kind: danger ? 'primary danger' : 'primary' });
  let result;

  async function onsubmit(event) {
    event.preventDefault();
    if (!accept) return;
    fill(problem);
    try {
      await whileBusy(accept, async () => {
        const outcome = await submit?.(event.target);
        if (outcome === false) return;
        result = outcome ?? true;
        element.close();
      });
    } catch (error) {
      fill(problem, notice('bad', sentence(error.message)));
    }
  }

  function onclose() {
    element.remove();
    resolve(result);
  }

  const element = h('dialog', { class: wide && 'wide', 'aria-label': title, onclose },
    h('form', { onsubmit },
      h('header', h('h2', title), text && h('p.muted.message', text)),
      content && h('.dialog-body', content),
      problem,
      h('footer', button(action ? 'Cancel' : 'Close', { onclick: () => element.close() }), accept)));
  document.body.append(element);
  element.showModal();
  // A body that scrolls takes the focus that its first field should have.
  element.querySelector('.dialog-body:focus :is(input, select, textarea)')?.focus();
  return promise;
}
