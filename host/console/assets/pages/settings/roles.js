import { dialog } from '../../components/dialog.js';
import { checkbox, checkedValues, field, group, input } from '../../components/form.js';
import { badge } from '../../components/layout.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { addButton, changed, confirmRemoval, listSection, rowButton, save } from './section.js';

const routeOf = (name) => api.path`/v1/roles/${name}`;

const permissions = {
  view: 'Datasets, snapshots, the names of files, and jobs',
  read: 'The contents of files',
  backup: 'Take, hold and verify snapshots',
  restore: 'Write snapshots back on the host',
  schedule: 'Pause, resume and change schedules',
  delete: 'Forget, release and prune snapshots',
  configure: 'Change datasets and profiles',
  agent: 'Run plug-ins here for another host',
  access: 'Users, roles and tokens, which leads to all the rest',
};

const describeProfiles = ({ profiles }) => (profiles.includes('*') ? 'Everything' : profiles.join(', '));

export const describeGrant = (role) => `${role.permissions.join(', ')}${role.profiles.includes('*') ? '' : ` on ${describeProfiles(role)}`}`;

async function edit(role) {
  const defined = await api.list('/v1/profiles').then((profiles) => profiles.map(({ profile }) => profile), () => []); // listing them takes "view"
  const profiles = [...new Set(['*', 'default', ...defined, ...(role?.profiles ?? [])])];
  const box = (name, value, label, hint) => checkbox(label, { name, value, checked: !!role?.[name].includes(value) }, hint);
  await dialog({
    title: role ? `Role ${role.role}` : 'Add a role',
    wide: true,
    content: [
      !role && field('Name', input({ name: 'role', required: true, maxlength: 64 })),
      group('Permissions', h('.fields.choices', Object.entries(permissions).map(([name, hint]) => box('permissions', name, name, hint)))),
      group('On these profiles', h('.fields.choices', profiles.map((name) => (name === '*' ? box('profiles', name, 'Everything', 'Every profile, and the host itself') : box('profiles', name, name))))),
    ],
    action: 'Save',
    async submit(form) {
      const name = role?.role ?? form.elements.role.value.trim();
      const body = { permissions: checkedValues(form, 'permissions'), profiles: checkedValues(form, 'profiles') };
      if (!body.permissions.length || !body.profiles.length) throw new api.ApiError(400, 'Choose at least one permission and one profile.');
      await save(routeOf(name), body, role);
      toast(`Saved role ${name}.`);
    },
  });
}

const remove = ({ role }) => confirmRemoval({ what: `role ${role}`, text: 'A role that a user has cannot be deleted.', route: routeOf(role) });

export const roles = (page) => listSection(page, {
  title: 'Roles',
  text: 'Permissions on profiles. A change holds from a user’s next request.',
  route: '/v1/roles',
  key: (row) => row.role,
  actions: (act) => addButton('Add a role', act(() => edit())),
  columns: (act) => [
    { label: 'Role', kind: 'main', cell: (row) => h('strong.nowrap', row.role) },
    { label: 'Permissions', cell: (row) => h('.badges', row.permissions.map((name) => badge(name, { title: permissions[name] }))) },
    { label: 'On', cell: describeProfiles },
    { label: 'Defined', cell: (row) => (row.built_in ? badge('Built in', { icon: 'lock' }) : changed(row)) },
    { label: 'Actions', kind: 'actions', cell: (row) => !row.built_in && [
      rowButton(`Edit ${row.role}`, 'edit', act(() => edit(row))),
      rowButton(`Delete ${row.role}`, 'trash', act(() => remove(row))),
    ] },
  ],
  empty: { icon: 'lock', title: 'No roles' },
});
