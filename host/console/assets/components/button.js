import { h } from '../lib/dom.js';
import { icon } from './icon.js';
import { toastError } from './toast.js';

/**
 * button makes a button or, with href, a link that looks like one.
 * kind is any of 'primary', 'danger', 'quiet' and 'small'. With iconOnly, the label is for the pointer and screen readers.
 * While an onclick is being awaited the button is busy and takes no second press; what it throws is shown in a toast.
 */
export function button(label, { icon: name, iconOnly, kind, onclick, ...attributes } = {}) {
  return h(attributes.href ? 'a.button' : 'button.button', {
    type: attributes.href ? null : 'button',
    class: [kind, iconOnly && 'icon-only'].filter(Boolean).join(' '),
    title: iconOnly && label,
    'aria-label': iconOnly ? label : null,
    onclick: onclick && ((event) => whileBusy(event.currentTarget, () => onclick(event)).catch(toastError)),
    ...attributes,
  }, name && icon(name), !iconOnly && label);
}

/** whileBusy does not disable the element, which would take the keyboard's focus from it. */
export async function whileBusy(element, work) {
  if (element.hasAttribute('aria-busy')) return;
  element.setAttribute('aria-busy', 'true');
  try {
    await work();
  } finally {
    element.removeAttribute('aria-busy');
  }
}
