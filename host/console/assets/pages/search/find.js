// Finding files by name and by filters. The query of the address is the API's own.

import { button } from '../../components/button.js';
import { checkbox, field, input, select } from '../../components/form.js';
import { icon } from '../../components/icon.js';
import { badge, card, pageHeader } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { dateTime, when } from '../../lib/format.js';
import { href, navigate } from '../../lib/router.js';
import { can } from '../../lib/session.js';
import { downloadButton, entryCell, filled, inRow, sizeOf } from '../files/parts.js';
import { Path } from '../files/path.js';
import { chooseDataset, datasetOf, datasetSelect, links, loadDatasets, loadVaults, placeOf, vaultSelect } from '../files/place.js';

const periods = [['1d', 'A day'], ['7d', 'A week'], ['30d', '30 days'], ['90d', '90 days'], ['365d', 'A year'], ['1095d', '3 years']];

const filters = [
  { name: 'type', label: 'Type', options: [['', 'Any'], ['file', 'Files'], ['directory', 'Directories'], ['symlink', 'Links']] },
  { name: 'owner', label: 'Owner', placeholder: 'Name or uid' },
  { name: 'larger', label: 'Larger than', placeholder: '100MB' },
  { name: 'smaller', label: 'Smaller than', placeholder: '1GiB' },
  { name: 'newer', label: 'Modified within', options: [['', 'Any time'], ...periods] },
  { name: 'older', label: 'Untouched for', options: [['', 'Any time'], ...periods] },
  { name: 'syntax', label: 'Read the name as', options: [['', 'Text or glob'], ['substring', 'Plain text'], ['glob', 'Glob'], ['regex', 'Regular expression']] },
];

const criteria = ['pattern', 'deleted', ...filters.map(({ name }) => name)];

export async function renderFind(page, views) {
  const { query, signal } = page;
  const { datasets, away } = await loadDatasets(signal);
  const name = query.snapshot ? datasetOf(query.snapshot) : query.dataset;
  const dataset = name ? chooseDataset(datasets, name, query.host) : undefined;
  const place = placeOf({ host: dataset?.host, vault: query.vault });
  const scope = { ...place, ...(query.snapshot ? { snapshot: query.snapshot, path: page.bytes('path') } : { dataset: name }) };
  // The pattern goes by its bytes, since a link may ask for a name that is not text.
  const asked = { ...Object.fromEntries(criteria.map((key) => [key, query[key]])), pattern: page.bytes('pattern') };
  const isAsked = criteria.some((key) => key !== 'syntax' && query[key]);
  const form = searchForm({ query, asked, scope, datasets, dataset, vaults: await loadVaults(place.host, signal) });
  if (query.pattern) page.title(`Search for ${Path.ofBytes(asked.pattern).text}`);
  fill(page.root,
    pageHeader({ title: 'Search and space', text: 'Find a file in any dataset, even one that has been deleted.' }),
    views, away, card({}, form),
    card({ class: 'files' }, isAsked ? results(page, datasets, scope, asked) : suggestions(datasets, scope)));
  if (!isAsked && matchMedia('(pointer: fine)').matches) form.elements.pattern.focus();
}

function searchForm({ query, asked, scope, datasets, dataset, vaults }) {
  const search = (within = scope) => {
    const typed = Object.fromEntries(new FormData(form));
    navigate(href(['search'], { ...within, ...typed, pattern: typed.pattern === (query.pattern ?? '') ? asked.pattern : typed.pattern }));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  function control({ name, options, placeholder }) {
    const value = query[name] ?? '';
    if (!options) return input({ name, placeholder, value });
    return select(options.some(([known]) => known === value) ? options : [...options, value], { name, value });
  }
  const inUse = filters.filter(({ name }) => query[name]).length;
  const path = Path.ofBytes(scope.path ?? []);
  const form = h('form.finder', { role: 'search', onsubmit },
    h('.finder-line',
      h('label.finder-name', icon('search'), input({ type: 'search', name: 'pattern', 'aria-label': 'Name', placeholder: 'A name, or *.pdf', value: query.pattern ?? '' })),
      button('Search', { type: 'submit', kind: 'primary' })),
    h('.finder-scope', scope.snapshot
      ? [h('span.muted', 'Only in ', h('a', { href: links.browse(placeOf(scope), scope.snapshot, path) }, scope.snapshot, !path.isTop && [' / ', path.element()])),
        button('Search everywhere', { kind: 'small', onclick: () => search({}) })]
      : [datasetSelect(datasets, dataset, (other) => search({ dataset: other?.dataset, host: other?.host }), 'All datasets'),
        vaultSelect(vaults, scope.vault, (vault) => search({ ...scope, vault })),
        checkbox('Deleted files', { name: 'deleted', value: 'true', checked: !!query.deleted, onchange: () => search() })]),
    h('details', { open: inUse > 0 },
      h('summary', icon('right'), 'Filters', inUse > 0 && badge(String(inUse), { tone: 'info' })),
      h('.fields', filters.map((filter) => field(filter.label, control(filter))))));
  return form;
}

function suggestions(datasets, scope) {
  if (!scope.vault && !datasets.some(({ snapshots }) => snapshots > 0)) {
    return emptyState({ icon: 'search', title: 'There is nothing to search yet', text: 'A search looks in snapshots.', action: button('Take the first', { href: href(['snapshots']) }) });
  }
  const suggest = (label, query) => button(label, { kind: 'small', href: href(['search'], { ...scope, ...query }) });
  return emptyState({
    icon: 'search', title: 'Type a name, or start from one of these', text: 'Any part of a name will do. A slash makes it a path, as in 2027/*.ods. Capitals count only if you type one.',
    action: h('.actions.suggestions',
      suggest('Larger than 100 MB', { larger: '100MB' }), suggest('Modified within a day', { newer: '1d', type: 'file' }),
      suggest('Untouched for 3 years', { older: '1095d', type: 'file' }), !scope.snapshot && suggest('Everything that was deleted', { deleted: true })),
  });
}

function results(page, datasets, scope, asked) {
  const remarks = h('.remarks');
  // A search of all datasets goes through this host's, and then each satellite's.
  const hosts = scope.dataset || scope.snapshot || scope.vault ? [scope.host] : [...new Set([undefined, ...datasets.map(({ host }) => host)])];
  async function load({ after: { turn = 0, after } = {}, limit }) {
    const host = hosts[turn];
    const found = await api.get('/v1/matches', { query: { ...scope, ...asked, host, after, limit }, signal: page.signal });
    const next = found.next ? { turn, after: found.next } : turn + 1 < hosts.length && { turn: turn + 1 };
    return { ...found, items: found.items.map((entry) => ({ ...entry, place: { host, vault: scope.vault } })), next };
  }
  const profileOf = (entry) => datasets.find(({ dataset, host }) => dataset === entry.dataset && host === entry.place.host)?.profile;
  const link = (entry, path) => links.browse(entry.place, entry.snapshot, path);
  const nameCell = (entry, path = Path.of(entry)) => entryCell(entry, link(entry, path), {
    after: entry.deleted && badge('Deleted', { tone: 'bad' }),
    below: h('a', { href: link(entry, path.parent) }, entry.snapshot, entry.place.host && ` on ${entry.place.host}`, !path.parent.isTop && [' / ', path.parent.element()]),
  });
  return [remarks, pagedTable({
    label: 'Results', load: filled(load, remarks), empty: () => nothingFound(scope, asked),
    columns: [
      { label: 'Name', kind: 'main', cell: (entry) => nameCell(entry) },
      { label: 'Size', kind: 'number', cell: sizeOf },
      { label: 'Modified', kind: 'quiet', cell: (entry) => when(entry.mtime, dateTime) },
      { label: 'Actions', kind: 'actions', cell: (entry) => [
        can('read', profileOf(entry)) && downloadButton(entry.place, entry.snapshot, entry, inRow),
        button('History', { ...inRow, icon: 'history', href: links.history(entry.place, entry.snapshot, Path.of(entry)) }),
      ] },
    ],
  })];
}

function nothingFound(scope, asked) {
  const wider = { ...placeOf(scope), dataset: scope.snapshot ? datasetOf(scope.snapshot) : scope.dataset };
  return emptyState({
    icon: 'search', title: asked.deleted ? 'Nothing like that was deleted' : 'Nothing found',
    text: asked.deleted ? 'Try a shorter part of the name, or fewer filters.' : 'If it has been deleted or moved, an older snapshot may still have it.',
    action: button(asked.deleted ? 'Look among the present files' : 'Look among deleted files', { href: href(['search'], { ...wider, ...asked, deleted: !asked.deleted }) }),
  });
}
