import { dialog } from '../../components/dialog.js';
import { checkbox, checkedValues, field, group, input } from '../../components/form.js';
import { badge } from '../../components/layout.js';
import { notice } from '../../components/states.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { session } from '../../lib/session.js';
import { describeGrant } from './roles.js';
import { addButton, changed, confirmRemoval, listSection, rowButton, save } from './section.js';

const routeOf = (name) => api.path`/v1/users/${name}`;

const isMe = (user) => user?.user === session.user.user;

async function edit(user) {
  const roles = await api.list('/v1/roles');
  await dialog({
    title: user ? `User ${user.user}` : 'Add a user',
    content: [
      !user && field('Name', input({ name: 'user', required: true, maxlength: 64 })),
      field(user?.has_password ? 'New password' : 'Password', input({ name: 'password', type: 'password', minlength: 8, autocomplete: 'new-password' }),
        user?.has_password ? 'Leave it empty to keep the old one. A new one signs the user out everywhere.' : 'At least 8 characters. A user without one gets in only with tokens.'),
      user?.has_password && checkbox('Remove the password', { name: 'remove' }),
      group('Roles', roles.map((role) => checkbox(role.role, { name: 'roles', value: role.role, checked: !!user?.roles.includes(role.role) }, describeGrant(role)))),
      isMe(user) && notice('info', 'This is you. If you give up the permission “access”, only another administrator or the command on the host can give it back.'),
    ],
    action: 'Save',
    async submit(form) {
      const name = user?.user ?? form.elements.user.value.trim();
      const password = form.elements.password.value || (form.elements.remove?.checked ? '' : undefined);
      await save(routeOf(name), { roles: checkedValues(form, 'roles'), password }, user);
      toast(`Saved user ${name}.`);
      if (isMe(user)) location.reload(); // what the console offers follows from the roles
    },
  });
}

const remove = ({ user }) => confirmRemoval({ what: `user ${user}`, text: 'The user is signed out, and all the user’s tokens end.', route: routeOf(user) });

export const users = (page) => listSection(page, {
  title: 'Users',
  text: 'Who may use this console and the API. Root and the daemon’s own account need no user on the host itself.',
  route: '/v1/users',
  key: (row) => row.user,
  actions: (act) => addButton('Add a user', act(() => edit())),
  columns: (act) => [
    { label: 'User', kind: 'main', cell: (row) => [h('strong', row.user), isMe(row) && [' ', badge('You', { tone: 'info' })]] },
    { label: 'Roles', cell: (row) => (row.roles.length ? h('.badges', row.roles.map((role) => badge(role))) : h('span.muted', 'None')) },
    { label: 'Gets in with', cell: (row) => (row.has_password ? 'Password or token' : 'Token only') },
    { label: 'Changed', kind: 'optional', cell: changed },
    { label: 'Actions', kind: 'actions', cell: (row) => [
      rowButton(`Edit ${row.user}`, 'edit', act(() => edit(row))),
      !isMe(row) && rowButton(`Delete ${row.user}`, 'trash', act(() => remove(row))),
    ] },
  ],
  empty: { icon: 'user', title: 'No users' },
});
