import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { field, input, select } from '../../components/form.js';
import { badge } from '../../components/layout.js';
import { showSecret } from '../../components/secret.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { printable, when } from '../../lib/format.js';
import { session } from '../../lib/session.js';
import { addButton, changed, confirmRemoval, listSection } from './section.js';

const lifetimes = [['7d', 'After 7 days'], ['30d', 'After 30 days'], ['90d', 'After 90 days'], ['365d', 'After a year'], ['', 'When it is revoked']];

async function issue() {
  const users = await api.list('/v1/users');
  const issued = await dialog({
    title: 'Make a token',
    text: 'It acts as its user, with that user’s roles.',
    content: [
      field('Label', input({ name: 'label', maxlength: 200, placeholder: 'What it is for' })),
      h('.fields',
        field('User', select(users.map(({ user }) => user), { name: 'user', value: session.user.user })),
        field('Expires', select(lifetimes, { name: 'lifetime', value: '90d' }))),
    ],
    action: 'Make the token',
    submit: ({ elements }) => api.post('/v1/tokens', { body: { user: elements.user.value, label: elements.label.value, lifetime: elements.lifetime.value || undefined } }),
  });
  if (issued) await showSecret({ title: `A token for ${issued.user}`, text: 'Copy it now. The host keeps only a hash, so it cannot be shown again.', secret: issued.token });
}

const isInUse = ({ id }) => id === session.user.token;

const revoke = (token) => confirmRemoval({
  action: 'Revoke',
  what: `token ${token.id}`,
  text: isInUse(token) ? 'This is the one that you are signed in with.' : `Whatever uses it as ${token.user} is refused from its next request on.`,
  route: api.path`/v1/tokens/${token.id}`,
});

const name = (token) => [
  h('strong.message', token.login ? 'Sign-in' : printable(token.label ?? 'No label')),
  isInUse(token) && [' ', badge('This session', { tone: 'info' })],
  h('span.sub.mono', token.id),
];

export const tokens = (page) => listSection(page, {
  title: 'Tokens',
  text: 'For scripts and for the command on other machines. Each sign-in with a password is one too.',
  route: '/v1/tokens',
  key: (row) => row.id,
  order: (a, b) => Date.parse(b.changed_at) - Date.parse(a.changed_at),
  actions: (act) => addButton('Make a token', act(issue)),
  columns: (act) => [
    { label: 'Token', kind: 'main', cell: name },
    { label: 'User', cell: (row) => row.user },
    { label: 'Expires', cell: (row) => (row.expires ? when(row.expires) : 'Never') },
    { label: 'Made', kind: 'optional', cell: changed },
    { label: 'Actions', kind: 'actions', cell: (row) => button('Revoke', { kind: 'small', onclick: act(() => revoke(row)) }) },
  ],
  empty: { icon: 'key', title: 'No tokens' },
});
