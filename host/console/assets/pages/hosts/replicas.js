// Every replicated dataset of both systems. This host knows its own ends at first hand, and the others from reports.

import { button } from '../../components/button.js';
import { icon } from '../../components/icon.js';
import { card } from '../../components/layout.js';
import { replicaStatus } from '../../components/standing.js';
import { table } from '../../components/table.js';
import { h } from '../../lib/dom.js';
import { number, when } from '../../lib/format.js';
import { can } from '../../lib/session.js';
import { approveReplica, toReplica } from '../actions.js';

function rowsOf(hosts, own) {
  return hosts.flatMap(({ host, relation, replicas = [] }) => replicas.filter(({ end }) => end === 'source').map((end) => {
    const live = own.find(({ dataset, role }) => dataset === end.dataset && (relation === 'self' || role === 'standby'));
    return { current_as_of: end.current, ...end, ...live, from: host, to: end.peer, relation };
  }));
}

function action({ dataset, from, relation, state }, changed) {
  const host = relation === 'satellite' && from;
  const offer = (label, run) => button(label, { kind: 'small', key: label, onclick: () => run().then(changed) });
  if (relation !== 'self' && !host) return null;
  if (state === 'held') return can('delete') && offer('Approve', () => approveReplica(dataset, host));
  return can('schedule') && (state === 'paused' ? offer('Resume', () => toReplica('resume', dataset, host)) : offer('Pause', () => toReplica('pause', dataset, host)));
}

export function replicasCard(hosts, own, changed) {
  const rows = rowsOf(hosts, own);
  return rows.length > 0 && card({ title: 'Replicas' }, table({
    label: 'Replicas',
    rows,
    key: (row) => `${row.from}/${row.dataset}`,
    columns: [
      { label: 'Dataset', kind: 'main', cell: (row) => [h('strong', row.dataset), row.error && h('span.sub.message', row.error)] },
      { label: 'Direction', cell: (row) => h('span.nowrap', row.from, ' ', h('span.faint', icon('arrow')), ' ', row.to || 'no host') },
      { label: 'State', cell: replicaStatus },
      { label: 'Current as of', cell: (row) => (row.current_as_of ? when(row.current_as_of) : 'Not yet') },
      { label: 'Files owed', kind: 'number', cell: (row) => number(row.pending) },
      { label: 'Actions', kind: 'actions', cell: (row) => action(row, changed) },
    ],
  }));
}
