// The versions of a path over all of a dataset's snapshots, newest first.

import { button } from '../../components/button.js';
import { badge, card } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { dateTime, when } from '../../lib/format.js';
import { breadcrumbs, downloadButton, filled, inRow, isDirectory, sizeOf } from '../files/parts.js';
import { links } from '../files/place.js';
import { changeBadge } from './changes.js';
import { numberOf } from './marks.js';
import { restoreButton } from './restore.js';

const pageSize = 25;

export const history = (view) =>
  card({}, h('.toolbar', breadcrumbs(view.snapshot.dataset, view.path, (at) => links.history(view.place, view.snapshot.snapshot, at))), versionTable(view));

export function versionTable(view) {
  const { page, place, snapshot, path } = view;
  const remarks = h('.remarks');
  let shown; // the version that the open snapshot has: the newest that is not after it
  async function load(paging) {
    const query = { ...place, path: path.isTop ? '.' : path.bytes, ...paging };
    const loaded = await api.get(api.path`/v1/datasets/${snapshot.dataset}/versions`, { query, signal: page.signal });
    shown ??= loaded.items.find((version) => numberOf(version.snapshot) <= numberOf(snapshot.snapshot))?.snapshot;
    return loaded;
  }
  const ifThere = (cell) => (version) => !version.deleted && cell(version);
  const nameCell = (version) => h('.marked',
    h('a', { href: version.deleted ? links.changes(place, version.snapshot, path.parent) : links.browse(place, version.snapshot, path) }, version.snapshot),
    changeBadge(version.change),
    version.snapshot === shown && !version.deleted && badge('This version'));
  return [remarks, h('.files', pagedTable({
    label: 'Versions', key: (version) => version.snapshot, load: filled(load, remarks, pageSize),
    empty: () => emptyState({
      icon: 'search', title: 'No snapshot has this path', text: 'It may be spelled otherwise, or be in another directory.',
      action: button('Search for the name', { href: links.search(place, undefined, undefined, { dataset: snapshot.dataset, pattern: path.name.bytes }) }),
    }),
    columns: [
      { label: 'First in', kind: 'main', cell: nameCell },
      { label: 'Taken', kind: 'quiet', cell: (version) => when(version.time, dateTime) },
      { label: 'Modified', kind: 'quiet optional', cell: ifThere((version) => when(version.mtime, dateTime)) },
      { label: 'Size', kind: 'number', cell: ifThere(sizeOf) },
      { label: 'Actions', kind: 'actions', cell: ifThere((version) => [
        view.mayRead && downloadButton(place, version.snapshot, version, inRow),
        view.mayRestore && restoreButton(view, [path], { ...inRow, from: version.snapshot, isFile: !isDirectory(version) }),
        isDirectory(version) && button('Changes', { ...inRow, icon: 'compare', href: links.changes(place, version.snapshot, path) }),
      ]) },
    ],
  }))];
}
