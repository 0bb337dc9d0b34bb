// Shortcuts. Everything can be reached with Tab as well.

import { dialog } from '../components/dialog.js';
import { h } from '../lib/dom.js';
import { href, navigate } from '../lib/router.js';

export function showShortcuts(pages) {
  const row = (label, ...keys) => h('div', h('dt', label), h('dd', keys.map((key) => h('kbd', key))));
  dialog({
    title: 'Keyboard shortcuts',
    content: h('dl.shortcuts', pages.map((page) => row(page.label, 'g', page.shortcut)), row('Search or filter', '/'), row('This list', '?')),
  });
}

export function listenForShortcuts(pages, signal) {
  let previous;
  addEventListener('keydown', (event) => {
    const isTyping = event.target.matches('input:not([type=checkbox]), textarea, select');
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog')) return;
    const page = previous === 'g' && pages.find(({ shortcut }) => shortcut === event.key);
    const filter = document.querySelector('main input[type=search]');
    previous = event.key;
    if (page) navigate(href([page.name]));
    else if (event.key === '?') showShortcuts(pages);
    else if (event.key === '/' && filter) filter.focus();
    else if (event.key === '/') navigate(href(['search']));
    else return;
    event.preventDefault();
  }, { signal });
}
