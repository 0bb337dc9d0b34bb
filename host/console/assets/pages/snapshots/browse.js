// What a snapshot has at a path: the entries of a directory, or a file with its versions.

import { button } from '../../components/button.js';
import { input } from '../../components/form.js';
import { card, facts } from '../../components/layout.js';
import { emptyState, notice } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { bytes, count, dateTime, number, when } from '../../lib/format.js';
import { breadcrumbs, damageNotice, downloadButton, entryCell, inRow, isDirectory, pageSize, sizeOf } from '../files/parts.js';
import { Path } from '../files/path.js';
import { links } from '../files/place.js';
import { versionTable } from './history.js';
import { restoreButton } from './restore.js';

// A request to restore names at most this many paths.
const chosenMax = 10_000;
const typingPauseMs = 150;

export function browse(view) {
  const { place, snapshot, path, listing } = view;
  const crumbs = breadcrumbs(snapshot.dataset, path, (at) => links.browse(place, snapshot.snapshot, at));
  if (listing) return isDirectory(listing.entry) ? directory(view, crumbs) : file(view, crumbs);
  return card({}, h('.toolbar', crumbs), emptyState({
    icon: 'history', title: `${snapshot.snapshot} does not have this`, text: 'It may have been added later, or removed before.',
    action: button('See which snapshots have it', { href: links.history(place, snapshot.snapshot, path) }),
  }));
}

function file(view, crumbs) {
  const { place, snapshot, path, listing: { entry, owner, group } } = view;
  const remark = entry.absent && !snapshot.metadata_only ? 'The backup could not read this file, so the snapshot does not have its contents.'
    : entry.unreadable && 'The backup could not read this file, so the snapshot has it as an earlier backup found it.';
  return [
    card({},
      h('.toolbar', crumbs, h('.actions',
        view.mayRead && downloadButton(place, snapshot.snapshot, entry),
        view.mayRestore && !entry.absent && restoreButton(view, [path], { kind: 'primary', isFile: true }))),
      h('.remarks', remark && notice('warn', remark)),
      h('.card-body', facts([
        entry.type === 'file' ? ['Size', entry.size < 1024 ? bytes(entry.size) : `${bytes(entry.size)} (${number(entry.size)} B)`] : ['Type', entry.type],
        ['Link to', entry.target && Path.of(entry, 'target').element()],
        ['Modified', when(entry.mtime, dateTime)],
        ['Owner', owner], ['Group', group], ['Mode', h('span.mono', entry.mode)],
      ]))),
    card({ title: 'Versions', text: 'Each time it changed, with the first snapshot to show that.' }, versionTable(view)),
  ];
}

function directory(view, crumbs) {
  const { page, place, snapshot, path, listing } = view;
  const chosen = new Map();
  const actions = h('.actions');
  const remarks = h('.remarks');
  const rows = h('div');
  const drawActions = () => patch(actions,
    view.mayRead && !chosen.size && downloadButton(place, snapshot.snapshot, listing.entry),
    chosen.size > 0 && button('Clear', { kind: 'quiet', onclick: () => choose([...chosen.values()], false) }),
    view.mayRestore && restoreButton(view, chosen.size ? [...chosen.values()] : [path], {
      kind: 'primary', label: chosen.size ? `Restore ${count(chosen.size, 'entry', 'entries')}` : 'Restore',
    }));

  function choose(paths, wanted) {
    for (const each of paths) {
      if (!wanted) chosen.delete(each.raw);
      else if (chosen.size < chosenMax) chosen.set(each.raw, each);
    }
    rows.firstChild.redraw();
    drawActions();
  }

  async function load(prefix, after) {
    const query = { ...place, path: path.bytes, prefix, after, limit: pageSize };
    const loaded = prefix || after ? await api.get(api.path`/v1/snapshots/${snapshot.snapshot}/entries`, { query, signal: page.signal }) : listing;
    fill(remarks, damageNotice(loaded.damage));
    return loaded;
  }

  const list = (prefix) => fill(rows, pagedTable({
    label: 'Files', key: (entry) => Path.of(entry).raw, columns: columns(view, chosen, choose),
    load: (after) => load(prefix, after), empty: () => nothingListed(view, prefix),
  }));
  let typing;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => list(target.value), typingPauseMs);
  };
  drawActions();
  list('');
  return card({ class: 'files' },
    h('.toolbar', crumbs, listing.items.length > 0 && input({ type: 'search', class: 'prefix', 'aria-label': 'Names that begin with', placeholder: 'Name begins with…', oninput }), actions),
    remarks, rows);
}

function columns(view, chosen, choose) {
  const { place, snapshot: { snapshot } } = view;
  return [
    view.mayRestore && { label: '', kind: 'select', cell: (entry) => h('input', {
      type: 'checkbox', 'aria-label': `Choose ${Path.of(entry).name.text}`, checked: chosen.has(Path.of(entry).raw),
      onchange: ({ target }) => choose([Path.of(entry)], target.checked),
    }) },
    { label: 'Name', kind: 'main', cell: (entry) => entryCell(entry, links.browse(place, snapshot, Path.of(entry))) },
    { label: 'Size', kind: 'number', cell: sizeOf },
    { label: 'Files', kind: 'number optional', cell: (entry) => isDirectory(entry) && number(entry.files ?? 0) },
    { label: 'Modified', kind: 'quiet', cell: (entry) => when(entry.mtime, dateTime) },
    { label: 'Actions', kind: 'actions', cell: (entry) => [
      view.mayRead && downloadButton(place, snapshot, entry, inRow),
      button('History', { ...inRow, icon: 'history', href: links.history(place, snapshot, Path.of(entry)) }),
    ] },
  ];
}

function nothingListed({ place, snapshot: { snapshot }, path, listing }, prefix) {
  if (prefix) {
    return emptyState({
      icon: 'search', title: 'No name here begins with that', text: 'Capitals count. A search finds any part of a name, at any depth.',
      action: button('Search below this directory', { href: links.search(place, snapshot, path, { pattern: prefix }) }),
    });
  }
  return emptyState({
    icon: 'folder', title: listing.damage ? 'This directory cannot be read' : listing.entry.absent ? 'The backup could not read this directory' : 'This directory is empty',
    text: 'Another snapshot may have more.', action: button('See its history', { href: links.history(place, snapshot, path) }),
  });
}
