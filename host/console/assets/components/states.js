// What stands in for content: while it loads, when there is none, and when it could not be had.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { button } from './button.js';
import { icon } from './icon.js';

/** loading fades in late, so that a quick answer does not flicker. */
export const loading = (text = 'Loading') => h('.loading', { role: 'status' }, icon('spinner'), text);

/** emptyState says what is missing and what to do next: an action, or a command to type. */
export const emptyState = ({ icon: name = 'info', title, text, command, action }) =>
  h('.empty', h('.empty-icon', icon(name)), h('h2', title), text && h('p.message', text), command && h('code.command', command), action);

const titles = { 0: 'The daemon does not answer', 403: 'Your role does not allow this', 404: 'Not found', 502: 'No complete answer', 503: 'The daemon is restarting' };

/** errorState shows an error in the daemon's own words, with a way to try again. */
export function errorState(error, retry) {
  if (error.status === undefined) reportError(error); // a fault of the console's own
  return emptyState({
    icon: error.status === 403 ? 'lock' : 'warning',
    title: titles[error.status] ?? 'This could not be loaded',
    text: error.isOutage ? 'This page loads by itself when it is back.' : sentence(error.message),
    action: retry && ![403, 404].includes(error.status) && button('Try again', { icon: 'retry', onclick: retry }),
  });
}

/** notice is a remark within a page. tone is 'info', 'good', 'warn' or 'bad'. */
export const notice = (tone, text, action) =>
  h('.notice', { class: tone }, icon({ good: 'ok', warn: 'warning', bad: 'error' }[tone] ?? 'info'), h('p.message', text), action);
