// What the sections share: a card with a list, and the buttons of a row.

import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { badge, card } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import { pagedTable, pagesOf } from '../../components/table.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { when } from '../../lib/format.js';

const refreshMs = 10000;

/**
 * listSection returns a card with the items of a route, which it keeps current.
 * actions(act) and columns(act) are given act(run), which makes a handler that runs something and then refreshes the list.
 * run is given the items.
 */
export async function listSection(page, { title, text, route, host, key, order, actions, columns, empty }) {
  let items = [];
  let refresh;
  const act = (run) => async () => {
    await run(items);
    await refresh();
  };
  const list = pagedTable({ label: title, lazy: true, key, load: pagesOf(() => items), columns: columns(act), empty: () => emptyState(empty) });
  refresh = await page.poll(async () => {
    items = await api.list(route, { query: { host }, signal: page.signal });
    if (order) items.sort(order);
    await list.refresh();
  }, refreshMs);
  return Object.assign(card({ title, text, actions: actions?.(act) }, list), { act });
}

export const addButton = (label, onclick) => button(label, { icon: 'plus', kind: 'primary', onclick });

export const rowButton = (label, icon, onclick) => button(label, { icon, iconOnly: true, kind: `quiet small ${icon === 'trash' ? 'danger' : ''}`, onclick });

/** confirmRemoval asks, and then deletes what is at a route. */
export const confirmRemoval = ({ action = 'Delete', what, text, route, host }) => dialog({
  title: `${action} ${what}?`,
  text,
  action,
  danger: true,
  async submit() {
    await api.remove(route, { query: { host } });
    toast(`${action}d ${what}.`);
  },
});

/** save replaces the item that a form was filled from or, without one, makes a new one. The daemon refuses if somebody else was first. */
export const save = (route, body, opened, host) => api.put(route, { body, query: { host, revision: opened?.revision ?? 0 } });

export const changed = ({ changed_at: time, changed_by: by }) => time && [when(time), h('span.sub', `by ${by}`)];

/** origin says where a dataset or profile is defined, which is where it can be changed. */
export function origin(item) {
  if (item.origin === 'file') return badge('In the file', { icon: 'lock', title: 'Change it in the configuration file, and reload that.' });
  return item.origin === 'store' ? badge('Snapshots only', { title: 'The store has its snapshots, and it has no settings.' }) : changed(item);
}
