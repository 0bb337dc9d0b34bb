// Inviting, joining and revoking hosts.

import { dialog } from '../../components/dialog.js';
import { field, select, textarea } from '../../components/form.js';
import { showSecret } from '../../components/secret.js';
import { notice } from '../../components/states.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { dateTime, sentence } from '../../lib/format.js';

const places = [
  ['standby', 'The standby, which keeps live copies'],
  ['satellite', 'A satellite, which is run from here'],
  ['vault', 'A sender, whose snapshots this host keeps'],
];

export async function invite(as = 'standby') {
  const invitation = await dialog({
    title: 'Invite a host',
    text: 'An invitation is a token with which one host can join, within an hour.',
    content: field('It joins as', select(places, { name: 'as', value: as })),
    action: 'Make an invitation',
    submit: (form) => api.post('/v1/hosts/invitations', { body: { as: form.elements.as.value } }),
  });
  if (!invitation) return;
  await showSecret({
    title: 'The invitation',
    text: `Give it to “holdfast join” on the other host, or to “Join a host” in its console, before ${dateTime(invitation.expires)}. It is shown only once.`,
    secret: invitation.token,
    more: invitation.warnings?.map((warning) => notice('warn', sentence(warning))),
  });
}

export const join = () => dialog({
  title: 'Join a host',
  text: 'Paste the invitation that the other host has made.',
  content: field('Invitation', textarea({ name: 'token', rows: 4, required: true })),
  action: 'Join',
  async submit(form) {
    const { host, as, warnings = [] } = await api.post('/v1/hosts/join', { body: { token: form.elements.token.value.trim() } });
    const joined = as === 'vault' ? `Joined ${host}, which can now keep a vault: name it under “vaults” in the configuration file.` : `Joined ${host} as its ${as}.`;
    toast([joined, ...warnings.map(sentence)].join('\n'), { tone: warnings.length ? 'warn' : 'good' });
  },
});

export const revoke = ({ host }) => dialog({
  title: `Revoke ${host}?`,
  text: 'Its connections are cut at once, and nothing more is sent to it or taken from it. To come back it needs a new invitation.',
  action: 'Revoke',
  danger: true,
  submit: () => api.remove(api.path`/v1/hosts/${host}`),
});
