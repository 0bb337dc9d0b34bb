// A row for each dataset: its last success, its next run, its copies and its size.

import { button } from '../../components/button.js';
import { consistencyBadge } from '../../components/consistency.js';
import { input } from '../../components/form.js';
import { badge, card, status } from '../../components/layout.js';
import { behind, replicaStatus, vaultStatus } from '../../components/standing.js';
import { emptyState } from '../../components/states.js';
import { pager, table } from '../../components/table.js';
import { now } from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { bytes, count, number, pathText, when } from '../../lib/format.js';
import { href, remember } from '../../lib/router.js';
import { describeSchedule } from '../../lib/schedule.js';
import { can } from '../../lib/session.js';
import { backUp } from '../actions.js';
import { isGrave } from './attention.js';
import { seriesOf, sparkline } from './growth.js';
import { isStandingBy, lastSuccessOf, shortfallOf } from './model.js';

const pageSize = 25;
const filterFrom = 9;

const none = () => h('span.faint', '—');

const name = ({ dataset, host, snapshots, metadata_only: metadataOnly }) => [
  snapshots ? h('a', { href: href(['snapshots'], { dataset, host }) }, dataset) : h('strong', dataset),
  host && [' ', badge(host, { icon: 'server' })],
  snapshots > 0 && h('span.sub', count(snapshots, 'snapshot'), metadataOnly && ', without contents'),
];

function lastSuccess(row) {
  if (isStandingBy(row) && !row.snapshots) return none();
  const failure = row.attention.find((item) => item.kind === 'failed' && item.job);
  const tone = row.attention.some(isGrave) ? 'bad' : row.late ? 'warn' : 'good';
  const latest = lastSuccessOf(row);
  const remark = failure ? 'the last try failed' : row.late ? 'the next is late' : row.uncovered && `without ${row.uncovered.map(pathText).join(', ')}`;
  return [
    latest ? status(when(latest), { tone }) : status(row.snapshots ? 'Unreadable' : 'None yet', { tone: tone === 'bad' && tone }),
    remark && h('span.sub.message', remark),
  ];
}

function nextRun(row) {
  const { backup, host, schedule, next_run: next } = row;
  const below = schedule && h('span.sub', describeSchedule(schedule));
  if (backup) {
    const [text, icon] = { running: ['Running', 'spinner'], waiting: ['Waiting', 'clock'], queued: ['Queued', 'clock'] }[backup.status];
    return [h('a', { href: href(['jobs', backup.job], { host }) }, status(text, { tone: 'info', icon, title: backup.reason })), below];
  }
  if (row.paused) return [status('Paused', { icon: 'pause' }), below];
  if (next) return [Date.parse(next) > now() + 1000 ? when(next) : 'Due now', below];
  if (schedule) return schedule.startsWith('on-change') ? h('span.nowrap', { title: describeSchedule(schedule) }, 'At a change') : describeSchedule(schedule);
  return h('span.muted', isStandingBy(row) ? 'On the primary' : 'Not scheduled');
}

function indexLag({ index }) {
  if (!index) return none();
  if (index.error) return status('Waiting', { tone: 'warn', title: index.error });
  if (index.checkpoints?.length) return behind(index.lag_seconds);
  if (index.rejected) return status(`${number(index.rejected)} rejected`, { tone: 'warn' });
  return index.snapshot ? status('Up to date', { tone: 'good', title: count(index.documents, 'document') }) : status('Empty');
}

/** vaultLag shows the first vault that lacks the newest snapshot. */
function vaultLag({ deliveries }) {
  const names = (some) => h('span.sub', some.map(({ vault }) => vault.vault).join(', '));
  const owed = deliveries.find((delivery) => delivery.owed);
  if (owed) return [vaultStatus(owed.vault), names([owed])];
  if (!deliveries.length) return none();
  return [deliveries.every((delivery) => delivery.snapshot) ? status('Up to date', { tone: 'good' }) : status('Empty'), names(deliveries)];
}

const replicaLag = ({ replica }) =>
  replica ? [replicaStatus(replica), replica.peer && h('span.sub', `${replica.role === 'standby' ? 'from' : 'on'} ${replica.peer}`)] : none();

const size = (row) => (row.snapshots ? h('.dataset-size', sparkline(seriesOf(row)), h('span', bytes(row.bytes), h('span.sub', count(row.files, 'file')))) : none());

function columns(rows, changed) {
  const backsUp = rows.some((row) => row.snapshots || !isStandingBy(row));
  const mayBackUp = (row) => row.configured && !isStandingBy(row) && can('backup', row.profile);
  const action = (row) => mayBackUp(row) &&
    button('Back up', { 'aria-label': `Back up ${row.dataset} now`, kind: 'small', onclick: () => backUp(row.dataset, row.host).then(changed) });
  return [
    { label: 'Dataset', kind: 'main', cell: name },
    backsUp && { label: 'Last success', cell: lastSuccess },
    backsUp && { label: 'Consistency', cell: (row) => consistencyBadge(row.consistency) ?? none() },
    backsUp && { label: 'Next run', cell: nextRun },
    rows.some((row) => row.index) && { label: 'Index', cell: indexLag },
    rows.some((row) => row.deliveries.length) && { label: 'Vault', cell: vaultLag },
    rows.some((row) => row.replica) && { label: 'Replica', cell: replicaLag },
    !backsUp && { label: 'Current as of', cell: ({ replica }) => (replica.current_as_of ? when(replica.current_as_of) : 'Not yet') },
    backsUp && { label: 'Size', kind: 'number', cell: size },
    rows.some(mayBackUp) && { label: 'Actions', kind: 'actions', cell: action },
  ];
}

const urgency = (row) => (row.attention.length ? 2 : shortfallOf(row) ? 1 : 0);

/** datasetsCard keeps its filter and its page from one model to the next. Those that need attention come first. */
export function datasetsCard(page, changed) {
  let all = [];
  let first = 0;
  const body = h('.datasets');
  const filter = input({ type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter datasets', value: page.query.filter ?? '', oninput });
  const element = card({ title: 'Datasets', actions: filter, key: 'datasets' }, body);

  function oninput() {
    remember(href([], { filter: filter.value }));
    draw(0);
  }

  function draw(from) {
    const rows = all.filter((row) => `${row.dataset} ${row.host ?? ''}`.toLowerCase().includes(filter.value.trim().toLowerCase()));
    first = from < rows.length ? from : 0;
    const last = Math.min(first + pageSize, rows.length);
    filter.hidden = all.length < filterFrom && !filter.value;
    if (!rows.length) return patch(body, emptyState({ icon: 'search', title: 'No dataset has that name' }));
    return patch(body,
      table({ label: 'Datasets', columns: columns(all, changed), rows: rows.slice(first, last), key: (row) => `${row.host}/${row.dataset}` }),
      rows.length > pageSize && pager({
        text: `${first + 1}–${last} of ${number(rows.length)}`,
        previous: first > 0 && (() => draw(first - pageSize)),
        next: last < rows.length && (() => draw(last)),
      }));
  }

  function show({ datasets }) {
    all = datasets.toSorted((a, b) => urgency(b) - urgency(a));
    draw(first);
    return element;
  }

  return { show };
}
