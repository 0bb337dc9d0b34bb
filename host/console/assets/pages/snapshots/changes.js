// The changelist from an earlier snapshot to this one.

import { button } from '../../components/button.js';
import { select } from '../../components/form.js';
import { badge, card } from '../../components/layout.js';
import { emptyState, notice } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count, dateTime, number } from '../../lib/format.js';
import { navigate } from '../../lib/router.js';
import { breadcrumbs, downloadButton, entryCell, filled, inRow, isDirectory, sizeOf } from '../files/parts.js';
import { Path } from '../files/path.js';
import { links } from '../files/place.js';

const kinds = {
  added: { label: 'Added', tone: 'good', icon: 'plus' },
  modified: { label: 'Modified', tone: 'info', icon: 'edit' },
  renamed: { label: 'Renamed', icon: 'arrow' },
  removed: { label: 'Removed', tone: 'bad', icon: 'minus' },
};

export const changeBadge = (change) => badge(kinds[change].label, kinds[change]);

// Older snapshots than these are chosen in the list.
const offeredMax = 100;

export async function changes(view) {
  const { page, place, snapshot, path } = view;
  const { since = view.earlier, change } = page.query;
  if (!since) {
    return card({}, emptyState({
      icon: 'compare', title: 'This is the oldest snapshot', text: 'There is no earlier one to compare it with.',
      action: button('Browse its files', { href: links.browse(place, snapshot.snapshot, path) }),
    }));
  }
  const address = (at, more) => links.changes(place, snapshot.snapshot, at, { since: page.query.since, change, ...more });
  const remarks = h('.remarks');
  const totals = h('span.muted.small');
  async function load(paging) {
    const loaded = await api.get(api.path`/v1/snapshots/${snapshot.snapshot}/comparison`, { query: { ...place, since, change, path: path.bytes, ...paging }, signal: page.signal });
    const { before, after } = loaded;
    if (path.isTop) fill(totals, `In all: ${signed(after.files - before.files, (files) => count(files, 'file'))}, ${signed(after.bytes - before.bytes, bytes)}`);
    if (loaded.renames_unknown) {
      fill(remarks, notice('info', 'So much has changed that a rename shows here as a removal and an addition. Compare one directory, or run “holdfast diff”.'));
    }
    return loaded;
  }
  const table = pagedTable({ label: 'Changes', load: filled(load, remarks), columns: columns(view, since, address), empty: () => nothingChanged(view, since, change, address) });
  const { items } = await api.get('/v1/snapshots', { query: { ...place, dataset: snapshot.dataset, order: 'newest', limit: offeredMax }, signal: page.signal });
  const others = items.filter((each) => each.snapshot !== snapshot.snapshot && !each.error).map((each) => [each.snapshot, `Since ${each.snapshot} · ${dateTime(each.time)}`]);
  if (!others.some(([name]) => name === since)) others.push([since, `Since ${since}`]);
  const only = (label, kind) => h('a', { href: address(path, { change: kind }), 'aria-current': kind === change ? 'true' : null }, label);
  return card({ class: 'files changes' },
    h('.toolbar',
      breadcrumbs(snapshot.dataset, path, address),
      select(others, { 'aria-label': 'Compare with', value: since, onchange: ({ target }) => navigate(address(path, { since: target.value })) })),
    h('.toolbar', h('nav.segments', { 'aria-label': 'Kinds of change' }, only('All'), Object.entries(kinds).map(([kind, { label }]) => only(label, kind))), h('.spacer'), totals),
    remarks, table);
}

const signed = (difference, format = number) => `${difference > 0 ? '+' : difference < 0 ? '−' : '±'}${format(Math.abs(difference))}`;

function columns({ place, snapshot: { snapshot }, path, mayRead }, since, address) {
  const entryOf = (row) => row.after ?? row.before;
  const snapshotOf = (row) => (row.after ? snapshot : since);
  function nameCell(row) {
    const at = Path.of(row);
    const parent = at.raw !== path.raw && at.parent.raw !== path.raw && h('a', { href: address(at.parent), title: 'Compare only this directory' }, at.parent.element(), '/');
    return entryCell(entryOf(row), links.browse(place, snapshotOf(row), at), {
      name: at.isTop ? Path.ofValue('/') : at.name,
      below: (parent || detail(row)) && [parent, parent && detail(row) && ' · ', detail(row)],
    });
  }
  return [
    { label: 'Name', kind: 'main', cell: nameCell },
    { label: 'Change', cell: (row) => changeBadge(row.change) },
    { label: 'Size', kind: 'number', cell: (row) => sizeOf(entryOf(row)) },
    { label: 'Growth', kind: 'number', cell: (row) => growth(row) !== 0 && signed(growth(row), bytes) },
    { label: 'Actions', kind: 'actions', cell: (row) => [
      mayRead && downloadButton(place, snapshotOf(row), entryOf(row), inRow),
      button('History', { ...inRow, icon: 'history', href: links.history(place, snapshot, Path.of(row)) }),
    ] },
  ];
}

/** What is in a directory that stayed has rows of its own. */
const growth = ({ before, after }) => (before && after && isDirectory(after) ? 0 : (after?.size ?? 0) - (before?.size ?? 0));

function detail(row) {
  const { before, after } = row;
  if (row.change === 'renamed') return ['was ', Path.of(row, 'from').element(), row.modified && ', and modified'];
  if (!before || !after) return isDirectory(before ?? after) && `with ${count((before ?? after).files ?? 0, 'file')}`;
  return [
    before.mode !== after.mode && `mode ${before.mode} → ${after.mode}`,
    (before.uid !== after.uid || before.gid !== after.gid) && `owner ${before.uid}:${before.gid} → ${after.uid}:${after.gid}`,
  ].filter(Boolean).join(', ');
}

function nothingChanged({ path }, since, change, address) {
  const wider = change ? button('Show all changes', { href: address(path, { change: undefined }) }) : !path.isTop && button('Compare the whole dataset', { href: address() });
  return emptyState({
    icon: 'check', title: change ? `Nothing was ${change}` : 'Nothing has changed',
    text: wider ? `That is, here and since ${since}.` : `It restores the same files as ${since}. Choose another snapshot above to look further back.`, action: wider,
  });
}
