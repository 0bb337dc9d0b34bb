import { dialog } from '../../components/dialog.js';
import { field, input } from '../../components/form.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { describeKeep, describeSchedule } from '../../lib/schedule.js';
import { can } from '../../lib/session.js';
import { knownVaults, settingsEditor } from './editor.js';
import { addButton, confirmRemoval, listSection, origin, rowButton, save } from './section.js';

const routeOf = (name) => api.path`/v1/profiles/${name}`;

async function edit(profile, host) {
  const { name, ...settings } = profile?.definition ?? {};
  const editor = settingsEditor(settings, await knownVaults(host));
  await dialog({
    title: name ? `Profile ${name}` : 'Add a profile',
    wide: true,
    content: [!name && field('Name', input({ name: 'profile', required: true, placeholder: 'finance' })), editor.fields],
    action: 'Save',
    async submit(form) {
      const body = { ...editor.read(form), name: name ?? form.elements.profile.value.trim() };
      await save(routeOf(body.name), body, profile, host);
      toast(`Saved profile ${body.name}.`);
    },
  });
}

const inherited = () => h('span.muted', 'Inherited');

const alsoSets = ({ name, schedule, keep, ...others }) => Object.keys(others).join(', ');

export function profiles(page) {
  const { host } = page.query;
  const remove = ({ profile }) => confirmRemoval({ what: `profile ${profile}`, text: 'A profile that a dataset is in cannot be deleted.', route: routeOf(profile), host });
  return listSection(page, {
    title: 'Profiles',
    text: 'Settings that datasets share. Roles give their permissions on profiles.',
    route: '/v1/profiles',
    host,
    key: (row) => row.profile,
    actions: (act) => can('configure') && addButton('Add a profile', act(() => edit(undefined, host))),
    columns: (act) => [
      { label: 'Profile', kind: 'main', cell: (row) => h('strong', row.profile) },
      { label: 'Schedule', cell: ({ definition }) => (definition.schedule ? describeSchedule(definition.schedule) : inherited()) },
      { label: 'Keeps', cell: ({ definition }) => (definition.keep ? describeKeep(definition.keep) : inherited()) },
      { label: 'Also sets', kind: 'optional', cell: ({ definition }) => h('span.muted', alsoSets(definition)) },
      { label: 'Defined', cell: origin },
      { label: 'Actions', kind: 'actions', cell: (row) => row.origin !== 'file' && can('configure', row.profile) && [
        rowButton(`Edit ${row.profile}`, 'edit', act(() => edit(row, host))),
        rowButton(`Delete ${row.profile}`, 'trash', act(() => remove(row))),
      ] },
    ],
    empty: { icon: 'layers', title: 'No profiles yet', text: 'Every dataset is in “default”. Add a profile to give several the same schedule and retention, or to let a role see only those.' },
  });
}
