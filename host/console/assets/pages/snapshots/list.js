// A dataset's snapshots, newest first.

import { button } from '../../components/button.js';
import { checkbox, input } from '../../components/form.js';
import { badge, card, facts, pageHeader } from '../../components/layout.js';
import { emptyState, errorState } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import { toastError } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { bytes, dateTime, number, relative, sentence, when } from '../../lib/format.js';
import { href, navigate } from '../../lib/router.js';
import { can, canSomewhere } from '../../lib/session.js';
import { backUp } from '../actions.js';
import { inRow, labelled } from '../files/parts.js';
import { Path } from '../files/path.js';
import { chooseDataset, datasetSelect, links, loadDatasets, loadVaults, placeOf, vaultSelect } from '../files/place.js';
import { holdButton } from './hold.js';
import { consistency, marks, numberOf } from './marks.js';

const pageSize = 25;
const refreshMs = 10_000;

export async function renderList(page) {
  const { datasets, away } = await loadDatasets(page.signal);
  const dataset = chooseDataset(datasets, page.query.dataset, page.query.host);
  if (!dataset) return fill(page.root, pageHeader({ title: 'Snapshots' }), away, card({}, noDatasets()));
  const place = placeOf({ host: dataset.host, vault: page.query.vault });
  const vaults = await loadVaults(place.host, page.signal);
  const view = { page, dataset, place, chosen: new Map() };
  const summary = card({ class: 'dataset-summary', hidden: true });
  const compare = h('.actions');
  const table = snapshotTable(view, () => patch(compare, compareButton(view)));
  const tools = toolbar(view, patch(compare, compareButton(view)));
  page.title(`Snapshots of ${dataset.dataset}`);
  fill(page.root,
    pageHeader({
      title: 'Snapshots',
      text: 'Open one to browse, download or restore its files.',
      actions: [
        labelled('Dataset', datasetSelect(datasets, dataset, (other) => navigate(links.list(placeOf(other), other.dataset)))),
        vaultSelect(vaults, place.vault, (vault) => navigate(links.list({ ...place, vault }, dataset.dataset))),
      ],
    }),
    away,
    summary,
    card({ class: 'snapshots' }, tools, table));
  await page.poll(async () => {
    const [now] = await Promise.all([!place.vault && api.get(api.path`/v1/datasets/${dataset.dataset}`, { query: place, signal: page.signal }), table.refresh()]);
    summary.hidden = !now?.snapshots;
    tools.hidden = !table.rows().length && !page.query.held;
    if (now) patch(summary, h('.card-body', summaryOf(now)));
  }, refreshMs).catch((error) => table.fail(error));
}

const noDatasets = () => emptyState({
  icon: 'layers', title: 'Nothing is backed up yet', text: 'Name a directory to protect, and its snapshots appear here.', command: 'holdfast backup /srv/projects',
  action: canSomewhere('configure') && button('Add a dataset', { kind: 'primary', icon: 'plus', href: href(['settings']) }),
});

const summaryOf = (dataset) => facts([
  ['Snapshots', number(dataset.snapshots)],
  ['Newest', dataset.last_success && when(dataset.last_success)],
  ['Size now', dataset.last_success && bytes(dataset.bytes)],
  ['Next', dataset.paused ? 'Paused' : dataset.next_run ? when(dataset.next_run) : 'Not scheduled'],
  [dataset.paths?.length > 1 ? 'Directories' : 'Directory', dataset.paths?.map((path) => h('div', Path.ofValue(path).element()))],
]);

function toolbar({ page, dataset, place }, compare) {
  const openDay = async ({ target }) => {
    if (!target.value || !target.validity.valid) return;
    const { snapshot } = await api.get(api.path`/v1/snapshots/${`${dataset.dataset}@${target.value}`}/entries`, { query: { ...place, limit: 1 }, signal: page.signal });
    navigate(links.browse(place, snapshot.snapshot));
  };
  return h('.toolbar',
    labelled('Go to a day', input({ type: 'date', min: '2000-01-01', onchange: (event) => openDay(event).catch(toastError) })),
    checkbox('Held only', { checked: !!page.query.held, onchange: ({ target }) => navigate(links.list(place, dataset.dataset, { held: target.checked })) }),
    h('.spacer'),
    compare);
}

function compareButton({ place, chosen }) {
  if (chosen.size !== 2) return h('span.muted.small', chosen.size ? 'Tick another to compare' : 'Tick two to compare them');
  const [older, newer] = [...chosen.values()].sort((a, b) => numberOf(a.snapshot) - numberOf(b.snapshot));
  return button('Compare', { icon: 'compare', kind: 'primary', href: links.changes(placeFor(place, newer), newer.snapshot, undefined, { since: older.snapshot }) });
}

/** A vault stands in for a store that has lost a dataset's snapshots. */
const placeFor = (place, snapshot) => ({ ...place, vault: snapshot.vault });

function snapshotTable(view, onchoose) {
  const { page, dataset, place, chosen } = view;
  const choose = (snapshot, wanted) => {
    if (wanted) chosen.set(snapshot.snapshot, snapshot);
    else chosen.delete(snapshot.snapshot);
    if (chosen.size > 2) chosen.delete(chosen.keys().next().value);
    table.redraw();
    onchoose();
  };
  const ifReadable = (cell) => (row) => !row.error && cell(row);
  const table = pagedTable({
    label: 'Snapshots', lazy: true, key: (row) => row.snapshot,
    load: (after) => api.get('/v1/snapshots', {
      query: { ...place, dataset: dataset.dataset, order: 'newest', held: !!page.query.held, limit: pageSize, after }, signal: page.signal,
    }),
    empty: () => nothingListed(view),
    columns: [
      { label: '', kind: 'select', cell: ifReadable((row) => h('input', {
        type: 'checkbox', 'aria-label': `Choose ${row.snapshot}`, checked: chosen.has(row.snapshot), onchange: ({ target }) => choose(row, target.checked),
      })) },
      { label: 'Snapshot', kind: 'main', cell: (row) => nameCell(placeFor(place, row), row) },
      { label: 'Taken', kind: 'quiet', cell: ifReadable((row) => [when(row.time, dateTime), h('span.faint.ago', relative(row.time))]) },
      { label: 'Consistency', kind: 'optional', cell: ifReadable(consistency) },
      { label: 'Files', kind: 'number optional', cell: ifReadable((row) => number(row.files)) },
      { label: 'Size', kind: 'number', cell: ifReadable((row) => bytes(row.bytes)) },
      { label: 'Actions', kind: 'actions', cell: ifReadable((row) => [
        holdButton(placeFor(place, row), row, dataset.profile, () => table.refresh(), { kind: 'quiet small hold' }),
        button('Changes', { ...inRow, icon: 'compare', href: links.changes(placeFor(place, row), row.snapshot) }),
        button('Space', { ...inRow, icon: 'treemap', href: links.space(placeFor(place, row), row.snapshot) }),
      ]) },
    ],
  });
  table.classList.add('files');
  return Object.assign(table, { fail: (error) => page.signal.aborted || fill(table, errorState(error, page.reload)) });
}

const nameCell = (place, row) => (row.error
  ? [h('.marked', row.snapshot, badge('Damaged', { tone: 'bad', icon: 'warning' })), h('span.sub.message', sentence(row.error))]
  : [h('.marked', h('a', { href: links.browse(place, row.snapshot) }, row.snapshot), marks(row)), row.hold?.reason && h('span.sub.message', row.hold.reason)]);

function nothingListed({ page, dataset, place }) {
  if (page.query.held) {
    return emptyState({
      icon: 'lock', title: 'No snapshot is held', text: 'A hold keeps a snapshot, whatever the rules of retention say, until somebody releases it.',
      action: button('Show all snapshots', { href: links.list(place, dataset.dataset) }),
    });
  }
  if (place.vault) return emptyState({ icon: 'vault', title: 'The vault has none of these', text: 'Bring it up to date:', command: `holdfast vault sync ${place.vault}` });
  return emptyState({
    icon: 'layers', title: `${dataset.dataset} has no snapshots yet`,
    text: dataset.next_run ? `Its first backup is due ${relative(dataset.next_run)}.` : 'It has no schedule, so it is backed up only when somebody asks.',
    action: can('backup', dataset.profile) && button('Back up now', { kind: 'primary', icon: 'play', onclick: () => backUp(dataset.dataset, place.host) }),
  });
}
