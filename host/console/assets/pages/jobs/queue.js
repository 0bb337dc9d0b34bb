// The live queue. However long it is, the page holds one page of it, and the counts.

import { button } from '../../components/button.js';
import { select } from '../../components/form.js';
import { hostPicker } from '../../components/hostpicker.js';
import { card, pageHeader, tabs } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import { pagedTable } from '../../components/table.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { number, when } from '../../lib/format.js';
import { href, remember } from '../../lib/router.js';
import { abort, abortAll, retry } from './changes.js';
import { abortable, canAbort, canRetry, jobStatus, jobTitle, kindName, progress, took } from './words.js';

const pageSize = 50;
const refreshMs = 1500;

const views = [
  { name: '', label: 'All', statuses: [...abortable, 'done', 'failed', 'aborted'] },
  { name: 'unfinished', label: 'Unfinished', statuses: abortable, empty: 'Nothing is queued or running' },
  { name: 'waiting', label: 'Waiting', statuses: ['waiting', 'paused'], empty: 'No job is waiting' },
  { name: 'failed', label: 'Failed', statuses: ['failed'], empty: 'No job has failed' },
  { name: 'done', label: 'Done', statuses: ['done'], empty: 'No job is done yet' },
  { name: 'aborted', label: 'Aborted', statuses: ['aborted'], empty: 'No job was aborted' },
];

const countOf = (board, statuses) => statuses.reduce((total, status) => total + board.counts[status], 0);

export async function renderQueue(page) {
  const { host } = page.query;
  const filters = { kind: page.query.kind, dataset: page.query.dataset, host };
  const view = views.find(({ name }) => name === page.query.status) ?? views[0];
  const address = (changes) => href(['jobs'], { status: view.name, ...filters, ...changes });
  const link = (job) => h('a', { href: href(['jobs', job.job], { host }) }, jobTitle(job));
  const [running, tabBar, toolbar] = [h('div'), h('div'), h('.toolbar')];
  const selected = new Set(); // of ids. Only those on the page count, so nothing out of sight is changed.
  let board;
  let refresh;

  const isSelectable = (job) => canAbort(job) || canRetry(job);
  const selectable = () => board.items.filter(isSelectable);
  const chosen = () => selectable().filter((job) => selected.has(job.job));

  function choose(jobs, isChosen) {
    for (const { job } of jobs) selected[isChosen ? 'add' : 'delete'](job);
    list.redraw();
    drawControls();
  }

  const box = (label, jobs, state) => h('input', { type: 'checkbox', 'aria-label': label, ...state, onchange: (event) => choose(jobs, event.target.checked) });

  const list = pagedTable({
    label: 'Jobs',
    lazy: true,
    key: (job) => job.job,
    async load(after) {
      const asked = { ...filters };
      const loaded = await api.get('/v1/board', { query: { status: view.statuses, ...asked, after, limit: pageSize }, signal: page.signal });
      return { ...loaded, asked, total: countOf(loaded, view.statuses) };
    },
    onPage(loaded) {
      board = loaded;
      drawControls();
    },
    empty: () => nothing(view, filters.kind || filters.dataset, address),
    columns: () => [
      selectable().length > 0 && {
        label: 'Select',
        kind: 'select',
        heading: box('Select all on this page', selectable(), { checked: chosen().length === selectable().length, indeterminate: chosen().length % selectable().length > 0 }),
        cell: (job) => isSelectable(job) && box(`Select job ${job.job}`, [job], { checked: selected.has(job.job) }),
      },
      { label: 'Job', kind: 'main', cell: (job) => [link(job), remark(job)] },
      { label: 'Status', cell: (job) => jobStatus(job) },
      { label: 'Submitted', cell: (job) => when(job.created) },
      { label: 'By', kind: 'optional', cell: (job) => h('span.muted', job.caller) },
      { label: 'Took', kind: 'number', cell: took },
    ],
  });

  const change = (label, icon, apply, jobs) => jobs.length > 0 && button(`${label} ${number(jobs.length)}`, {
    icon, key: label,
    async onclick() {
      if (await apply(jobs, host)) selected.clear();
      await refresh();
    },
  });

  function abortAllButton() {
    const statuses = view.statuses.filter((status) => abortable.includes(status));
    const total = countOf(board, statuses);
    const { kind, dataset } = board.asked; // which the count is of
    const description = `That is every ${kind ? `${kind} ` : ''}job${dataset ? ` of ${dataset}` : ''} that is ${statuses.join(', ').replace(/, (\w+)$/, ' or $1')}.`;
    return total > 1 && [...board.items, ...board.running].some(canAbort) && button(`Abort all ${number(total)}`, {
      icon: 'stop', kind: 'danger', key: 'all',
      onclick: () => abortAll({ filter: { status: statuses, kind, dataset, host }, total, description }).then(refresh),
    });
  }

  // The view changes in place, so that the keyboard's focus stays on the list that is being stepped through.
  function narrow(name, value) {
    filters[name] = value;
    remember(address());
    list.restart();
  }

  const filter = (name, label, all, values, show = String) =>
    select([['', all], ...[...new Set([...values, filters[name]])].filter(Boolean).map((value) => [value, show(value)])],
      { 'aria-label': label, value: filters[name] ?? '', onchange: (event) => narrow(name, event.target.value) });

  function drawControls() {
    patch(running, view.statuses.includes('running') && runningElsewhere(board, link));
    patch(tabBar, tabs('Statuses', views.map((each) =>
      ({ label: each.label, href: address({ status: each.name }), current: each === view, count: number(countOf(board, each.statuses)) }))));
    patch(toolbar,
      filter('kind', 'Kind', 'All kinds', board.kinds, kindName),
      filter('dataset', 'Dataset', 'All datasets', board.datasets),
      h('.spacer'),
      chosen().length ? [change('Retry', 'retry', retry, chosen().filter(canRetry)), change('Abort', 'stop', abort, chosen().filter(canAbort))] : abortAllButton());
  }

  refresh = await page.poll(list.refresh, refreshMs);
  fill(page.root, pageHeader({ title: 'Jobs', actions: hostPicker(page, ['jobs']) }), tabBar, card({ class: 'queue' }, toolbar, running, list));
}

/** remark is the one line that says most about a job: how far it is, why it failed or waits, or else its id. */
function remark(job) {
  const text = job.error || job.reason;
  if (job.progress) return progress(job);
  return text ? h('span.sub.truncate', { title: text }, text) : h('span.sub.mono', job.job);
}

/** runningElsewhere is for the jobs that run, but are too old to be on the page: a long queue is worked from its other end. */
function runningElsewhere(board, link) {
  const hidden = board.running.filter((job) => !board.items.some((item) => item.job === job.job));
  return hidden.length > 0 && h('ul.running', { 'aria-label': 'Running now' }, hidden.map((job) =>
    h('li', { key: job.job }, jobStatus(job), h('span', link(job), h('span.muted', ` · ${job.step}`)), progress(job))));
}

function nothing(view, isFiltered, address) {
  if (isFiltered) return emptyState({ icon: 'search', title: 'No job passes these filters', action: button('Clear the filters', { href: address({ kind: '', dataset: '' }) }) });
  if (view.empty) return emptyState({ icon: 'ok', title: view.empty });
  return emptyState({
    icon: 'activity',
    title: 'No jobs yet',
    text: 'Backups, restores and all other work appear here as they run. Start a backup from the overview, or give a dataset a schedule.',
    action: button('Go to the overview', { href: href([]) }),
  });
}
