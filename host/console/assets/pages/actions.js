// The actions that several pages offer. Each makes its request, and says what came of it.

import { dialog } from '../components/dialog.js';
import { toast } from '../components/toast.js';
import * as api from '../lib/api.js';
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

export const approveReplica = (dataset, host) => dialog({
  title: `Send the held changes of ${dataset}?`,
  text: 'The guard stopped because unusually many files were removed or rewritten. Approving does the same on the standby, so make sure that it was meant.',
  action: 'Approve',
  danger: true,
  submit: () => api.post(api.path`/v1/datasets/${dataset}/replica/approve`, { body: {}, query: { host } }),
});
