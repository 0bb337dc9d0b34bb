// What needs a person, each with its action beside it.

import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { icon } from '../../components/icon.js';
import { badge, card } from '../../components/layout.js';
import { message } from '../../components/message.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { number } from '../../lib/format.js';
import { href } from '../../lib/router.js';
import { can } from '../../lib/session.js';
import { approveReplica, backUp, reloadConfiguration, startJob, updateVault } from '../actions.js';

const shownMax = 5;

const release = ({ snapshot, host }) => dialog({
  title: `Release ${snapshot}?`,
  text: 'It may be the last snapshot from before a large change. Once released, retention may remove it.',
  action: 'Release',
  danger: true,
  submit: () => api.remove(api.path`/v1/snapshots/${snapshot}/hold`, { query: { host } }),
});

// For each kind: its heading, and its remedies. A remedy leads `to` an address, or will `run` if the user has what it `needs`.
const hosts = { label: 'Open hosts', to: href(['hosts']), needsAll: 'view' };
const kinds = {
  failed: ({ dataset, host, job }, row) => [job && dataset ? 'A backup failed' : 'Something failed', job && dataset && !row?.backup && { label: 'Back up again', needs: 'backup', run: () => backUp(dataset, host) }],
  unreadable: () => ['Some files could not be read'],
  stuck: () => ['A job is stuck'],
  overdue: ({ dataset, host }) => ['A backup is overdue', { label: 'Open the queue', to: href(['jobs'], { status: 'unfinished', dataset, host }) }],
  held: (item) => ['A large change', { label: 'Open snapshot', to: href(['snapshots', item.snapshot], { host: item.host }) }, { label: 'Release', needs: 'delete', run: () => release(item) }],
  config: ({ dataset, host }) => ['Settings', dataset
    ? { label: 'Open settings', to: href(['settings', 'datasets'], { host }) }
    : { label: 'Reload the file', needs: 'configure', run: () => reloadConfiguration(host) }],
  store: () => ['The store'],
  vault: ({ vault, host, job }) => [`Vault ${vault}`, !job && { label: 'Update now', needs: 'backup', run: () => updateVault(vault, host) }],
  index: ({ dataset, host, job }) => ['The search index',
    !job && { label: 'Check the index', needs: 'backup', run: () => startJob('A check of the index is queued.', '/v1/indexes/checks', { dataset }, host) }],
  replica: ({ dataset, host }, row) => ['Replication',
    row?.replica?.state === 'held' ? { label: 'Approve', needs: 'delete', run: () => approveReplica(dataset, host) } : hosts],
  recovery: ({ dataset, host }) => ['Waiting for a restore', { label: 'Open snapshots', to: href(['snapshots'], { dataset, host }) }],
  host: () => ['Another host', hosts],
  failover: () => ['Failover', hosts],
  daemon: () => ['The daemon'],
  eventstore: () => ['EventStoreDB'],
  policy: () => ['Storage policies'],
};

export const isGrave = (item) => ['failed', 'store', 'daemon'].includes(item.kind);

function entry(item, datasets, changed) {
  const row = datasets.find((each) => each.dataset === item.dataset && each.host === item.host);
  const [heading, ...remedies] = kinds[item.kind]?.(item, row) ?? ['Needs attention'];
  const isOffered = (remedy) => remedy && (!remedy.needs || can(remedy.needs, row?.profile)) && (!remedy.needsAll || can(remedy.needsAll));
  return h('li', { key: [item.host, item.kind, item.dataset, item.vault, item.snapshot, item.job].join('/') },
    h('span', { class: isGrave(item) ? 'bad' : 'warn' }, icon(isGrave(item) ? 'error' : 'warning')),
    h('div', h('h3', heading, item.dataset && badge(item.dataset), item.host && badge(item.host, { icon: 'server' })), h('p.muted', message(item.text))),
    h('.actions',
      item.job && button('View job', { kind: 'small', href: href(['jobs', item.job], { host: item.host }) }),
      remedies.filter(isOffered).map(({ label, to, run }) => button(label, { kind: 'small', href: to, onclick: run && (() => run().then(changed)) }))));
}

export function attentionCard({ attention, datasets }, changed) {
  const sorted = attention.toSorted((a, b) => isGrave(b) - isGrave(a));
  const list = (items) => h('ul.attention', items.map((item) => entry(item, datasets, changed)));
  return sorted.length > 0 && card({ title: 'Needs attention', key: 'attention' },
    list(sorted.slice(0, shownMax)),
    sorted.length > shownMax && h('details.attention-more', h('summary', `${number(sorted.length - shownMax)} more`), list(sorted.slice(shownMax))));
}
