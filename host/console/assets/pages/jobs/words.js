// How a job is named, and how it stands.

import { meter, status } from '../../components/layout.js';
import { now } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { bytes, duration, number } from '../../lib/format.js';

const kinds = new Map(Object.entries({
  backup: 'Backup', restore: 'Restore', prune: 'Prune', verify: 'Verification', index: 'Index transfer', vault: 'Vault update',
  'vault-prune': 'Vault retention', notify: 'Notice', provision: 'Provisioning', send: 'Delivery to a host',
  promote: 'Promotion', demote: 'Demotion', rejoin: 'Rejoin',
}));

/** kindName leaves a kind that a module has added as it is. */
export const kindName = (kind) => kinds.get(kind) ?? kind;

export const jobTitle = ({ kind, dataset }) => [kindName(kind), dataset].filter(Boolean).join(kinds.has(kind) ? ' of ' : ' · ');

const statuses = {
  queued: ['Queued', undefined, 'clock'],
  running: ['Running', 'info', 'spinner'],
  waiting: ['Waiting', 'warn', 'clock'],
  paused: ['Paused', 'warn', 'pause'],
  done: ['Done', 'good', 'ok'],
  failed: ['Failed', 'bad', 'error'],
  aborted: ['Aborted', undefined, 'stop'],
};

export function jobStatus(job, show = status) {
  const [text, tone, icon] = statuses[job.status];
  return show(text, { tone, icon });
}

export const abortable = ['queued', 'running', 'waiting', 'paused'];
const retryable = ['waiting', 'paused', 'failed', 'aborted'];

export const canAbort = (job) => job.may_change && abortable.includes(job.status);
export const canRetry = (job) => job.may_change && retryable.includes(job.status);

export function took({ started, ended, status: state }) {
  if (!started || !(ended || state === 'running')) return null;
  return duration((ended ? Date.parse(ended) : now()) - Date.parse(started));
}

/** progress has a bar only once there is a total, which may be an estimate. */
export function progress({ progress: made }) {
  if (!made) return null;
  const fraction = made.bytes_total ? made.bytes / made.bytes_total : made.entries / made.entries_total;
  const of = (done, total, format) => (total >= done && total ? `${format(done)} of ${format(total)}` : format(done));
  return h('.job-progress',
    Number.isFinite(fraction) && meter(fraction, 'Progress'),
    h('span.sub', `${of(made.entries, made.entries_total, number)} entries · ${of(made.bytes, made.bytes_total, bytes)}`));
}
