import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { field, input, select, textarea } from '../../components/form.js';
import { table } from '../../components/table.js';
import { toast, toastError } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { pathText, printable } from '../../lib/format.js';
import { href, remember } from '../../lib/router.js';
import { describeSchedule } from '../../lib/schedule.js';
import { can, canSomewhere } from '../../lib/session.js';
import { reloadConfiguration } from '../actions.js';
import { allowedPaths } from '../allowed.js';
import { knownVaults, linesOf, settingsEditor } from './editor.js';
import { addButton, confirmRemoval, listSection, origin, rowButton, save } from './section.js';

const routeOf = (name) => api.path`/v1/datasets/${name}`;

/** edit makes a dataset, gives settings to one that has only snapshots, or changes one. */
async function edit({ dataset, all, host }) {
  const query = { host };
  const [shown, profiles, vaults, allowed] = await Promise.all([
    dataset && api.get(routeOf(dataset.dataset), { query }), api.list('/v1/profiles', { query }), knownVaults(host), !dataset?.configured && allowedPaths(host),
  ]);
  const { name, paths, profile, ...settings } = shown?.definition ?? { name: shown?.dataset, paths: shown?.paths?.filter((path) => typeof path === 'string'), schedule: '@daily' };
  const choices = [...new Set(['default', ...profiles.map((each) => each.profile)])].filter((each) => can('configure', each));
  const editor = settingsEditor(settings, vaults);
  const pathsText = paths?.join('\n') ?? '';
  await dialog({
    title: name ? `Dataset ${name}` : 'Add a dataset',
    wide: true,
    content: [
      h('.fields',
        !name && field('Name', input({ name: 'dataset', required: true, placeholder: 'projects' })),
        field('Profile', select(choices, { name: 'profile', value: profile ?? choices[0] }), 'Settings are inherited from it, and roles refer to it.')),
      field('Directories', textarea({ name: 'paths', rows: 2, required: true, placeholder: '/srv/projects', value: pathsText }),
        ['One a line. ', allowed || 'To change them here, the host’s file must allow them in agent.allowed_paths.']),
      editor.fields,
    ],
    action: 'Save',
    async submit(form) {
      const { dataset: typed, paths: listed, profile: chosen } = form.elements;
      const body = {
        ...editor.read(form),
        name: name ?? typed.value.trim(),
        paths: listed.value === pathsText ? paths : linesOf(listed.value), // a path may have a line's end in it
        profile: chosen.value === 'default' ? undefined : chosen.value,
      };
      // One that has only snapshots has no revision to tell it from a new one.
      if (!name && all.some((each) => each.dataset === body.name)) throw new api.ApiError(409, `The name “${body.name}” is taken.`);
      await save(routeOf(body.name), body, shown, host);
      toast(`Saved dataset ${body.name}.`);
    },
  });
}

async function explain({ dataset }, host) {
  const rows = await api.list('/v1/config/settings', { query: { dataset, host } });
  await dialog({
    title: `Settings of ${dataset}`,
    text: 'Each value in effect, and where it comes from.',
    wide: true,
    content: h('.card.explained', table({ label: 'Settings in effect', rows, columns: [
      { label: 'Key', kind: 'main', cell: ({ key }) => h('code.nowrap', key) },
      { label: 'Value', cell: ({ value }) => h('code.message', printable(JSON.stringify(value))) },
      { label: 'From', cell: (row) => h('span.muted.message', row.origin) },
    ] })),
  });
}

export async function datasets(page) {
  const { host } = page.query;
  const add = (all) => edit({ all, host });
  const remove = ({ dataset }) =>
    confirmRemoval({ what: `the settings of ${dataset}`, text: 'It is no longer backed up. Its snapshots stay until they are purged.', route: routeOf(dataset), host });
  const buttons = (row, act) => [
    row.configured && rowButton(`Show the settings of ${row.dataset}`, 'sliders', () => explain(row, host)),
    row.origin !== 'file' && can('configure', row.profile) && [
      rowButton(`Edit ${row.dataset}`, 'edit', act(() => edit({ dataset: row, host }))),
      row.configured && rowButton(`Delete ${row.dataset}`, 'trash', act(() => remove(row))),
    ],
  ];
  const section = await listSection(page, {
    title: 'Datasets',
    text: 'Directories that are protected together.',
    route: '/v1/datasets',
    host,
    key: (row) => row.dataset,
    actions: (act) => [
      can('configure') && button('Reload the file', { icon: 'retry', onclick: act(() => reloadConfiguration(host)) }),
      canSomewhere('configure') && addButton('Add a dataset', act(add)),
    ],
    columns: (act) => [
      { label: 'Dataset', kind: 'main', cell: (row) => [h('strong', row.dataset), row.paths?.map((path) => h('span.sub.message', pathText(path)))] },
      { label: 'Profile', cell: (row) => row.profile },
      { label: 'Schedule', cell: (row) => row.configured && describeSchedule(row.schedule ?? 'never') },
      { label: 'Defined', cell: origin },
      { label: 'Actions', kind: 'actions', cell: (row) => buttons(row, act) },
    ],
    empty: { icon: 'folder', title: 'No datasets yet', text: 'Add one here, or list it under “datasets” in the configuration file and reload that.' },
  });
  if (page.query.add && canSomewhere('configure')) {
    remember(href(['settings', 'datasets'], { host }));
    section.act(add)().catch(toastError);
  }
  return section;
}
