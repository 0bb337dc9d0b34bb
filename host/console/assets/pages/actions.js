// The actions that several pages offer. Each makes its request, and says what came of it.

import { dialog } from '../components/dialog.js';
import { toast } from '../components/toast.js';
import * as api from '../lib/api.js';
import { count, number } from '../lib/format.js';
import { href } from '../lib/router.js';

export async function startJob(text, route, body, host) {
  const { job } = await api.post(route, { body, query: { host } });
  toast(text, { link: { label: 'View job', href: href(['jobs', job], { host }) } });
}

export const backUp = (dataset, host) => startJob(`A backup of ${dataset} is queued.`, '/v1/backups', { dataset }, host);

export const updateVault = (vault, host) => startJob(`An update of ${vault} is queued.`, '/v1/vaults/updates', { vault }, host);

export async function reloadConfiguration(host) {
  await api.post('/v1/config/reload', { query: { host } });
  toast('The configuration file has been read again.');
}

/** toReplica takes 'pause' or 'resume'. */
export async function toReplica(action, dataset, host) {
  await api.post(api.path`/v1/datasets/${dataset}/replica/${action}`, { query: { host } });
  toast(`Replication of ${dataset} is ${action}d.`);
}

/** approveReplica asks the host first what the guard holds, so that nobody approves a deletion without knowing its size. */
export async function approveReplica(dataset, host) {
  const { held } = (await api.list('/v1/replicas', { query: { host } })).find((each) => each.dataset === dataset) ?? {};
  await dialog({
    title: `Send the held changes of ${dataset}?`,
    text: `The guard stopped because ${held ? `${number(held.displaced)} of ${count(held.files, 'file')}` : 'unusually many files'} were removed or rewritten. ` +
      'Approving does the same on the standby, with any more since then, so make sure that it was meant.',
    action: 'Approve',
    danger: true,
    async submit() {
      const { approved } = await api.post(api.path`/v1/datasets/${dataset}/replica/approve`, { body: {}, query: { host } });
      toast(`Approved removing or rewriting ${count(approved, 'file')} of ${dataset}.`);
    },
  });
}
