// What a job has made, for each kind that says.

import { consistencyBadge } from '../../components/consistency.js';
import { card, facts } from '../../components/layout.js';
import { h } from '../../lib/dom.js';
import { bytes, count, duration, number, pathText, sentence } from '../../lib/format.js';
import { href } from '../../lib/router.js';

const nonzero = (value) => value > 0 && number(value);

const results = {
  backup: (made, snapshot) => [
    [made.unchanged ? 'Nothing changed since' : 'Snapshot', snapshot(made.snapshot)],
    ['Consistency', consistencyBadge(made.consistency)],
    ['Size', `${bytes(made.bytes)} in ${count(made.files, 'file')}`],
    ['Store grew by', bytes(made.stored_bytes)],
    ['Changes', ['added', 'modified', 'renamed', 'removed'].filter((change) => made[change]).map((change) => `${number(made[change])} ${change}`).join(', ') || 'None'],
    ['Scan', made.scan && [made.scan === 'full' ? 'Full' : 'Only what changed', made.scan_reason && h('span.sub', made.scan_reason)]],
    ['Unreadable', nonzero(made.unreadable)],
    ['Applications held for', made.window_seconds > 0 && duration(1000 * made.window_seconds)],
    ['Held by the guard', made.held && snapshot(made.held)],
    ['Snapshots removed', nonzero(made.forgotten)],
  ],
  restore: (made, snapshot) => [
    ['From', snapshot(made.snapshot)],
    ['To', h('span.mono.message', pathText(made.to))],
    ['Restored', number(made.restored)],
    ['Deleted', nonzero(made.deleted)],
    ['Not restored exactly', nonzero(made.failed)],
    ['Absent from the snapshot', nonzero(made.absent)],
  ],
  prune: (made) => [['Snapshots kept', number(made.kept)], ['Removed', number(made.removed)], ['Freed', bytes(made.freed_bytes)]],
  vault: (made) => [
    ['Vault', made.vault], ['Snapshots sent', number(made.sent)], ['Sent', bytes(made.sent_bytes)], ['Dropped', nonzero(made.dropped)],
    ['Freed', made.freed_bytes > 0 && bytes(made.freed_bytes)],
  ],
  index: (made) => Object.entries(made).filter(([, value]) => typeof value === 'number').map(([name, value]) => [sentence(name), number(value)]),
  failover: (turned) => turned.map(({ dataset, epoch, unsent, notes = [], refused = [] }) =>
    [dataset, [`Epoch ${epoch}`, [unsent > 0 && count(unsent, 'unsent change'), ...notes, ...refused].filter(Boolean).map((note) => h('span.sub.message', note))]]),
};

export function resultCard(job, host) {
  const kind = Object.keys(results).find((name) => job[name]);
  const snapshot = (name) => name && h('a', { href: href(['snapshots', name], { host }) }, name);
  return kind && job.ended && card({ title: 'Result', key: 'result' }, h('.card-body', facts(results[kind](job[kind], snapshot))));
}
