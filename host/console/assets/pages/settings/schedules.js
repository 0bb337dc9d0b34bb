import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { field, input } from '../../components/form.js';
import { status } from '../../components/layout.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { dateTime, when } from '../../lib/format.js';
import { describeSchedule } from '../../lib/schedule.js';
import { can } from '../../lib/session.js';
import { startJob } from '../actions.js';
import { readSchedule, scheduleFields } from './editor.js';
import { listSection, rowButton } from './section.js';

const titleOf = ({ dataset }) => (dataset ? `Backup of ${dataset}` : 'Verification of the store');

const zoneOf = ({ time_zone: zone }) => (zone?.toLowerCase() === 'local' ? '' : zone ?? '');

const edit = (row, host) => dialog({
  title: `Schedule of ${row.dataset}`,
  content: [
    scheduleFields(row.schedule),
    field('Time zone', input({ name: 'zone', list: 'zones', value: zoneOf(row), placeholder: 'The host’s own' })),
    h('datalist', { id: 'zones' }, Intl.supportedValuesOf('timeZone').map((value) => h('option', { value }))),
  ],
  action: 'Save',
  async submit(form) {
    const zone = form.elements.zone.value.trim();
    const body = { schedule: readSchedule(form), time_zone: zone === zoneOf(row) ? undefined : zone || 'Local' };
    await api.put(api.path`/v1/datasets/${row.dataset}/schedule`, { body, query: { host } });
    toast(`Saved the schedule of ${row.dataset}.`);
  },
});

function nextRun({ paused, next_run: next }) {
  if (paused) return status('Paused', { icon: 'pause' });
  if (!next) return h('span.muted', 'At the next change');
  return Date.parse(next) > api.now() + 1000 ? [when(next), h('span.sub', dateTime(next))] : 'Due now';
}

export async function schedules(page) {
  const { host } = page.query;
  const datasets = new Map((await api.list('/v1/datasets', { query: { host }, signal: page.signal })).map((each) => [each.dataset, each]));

  function buttons(row, act) {
    const { profile, origin } = datasets.get(row.dataset) ?? {};
    const body = { kind: row.kind, dataset: row.dataset };
    const [label, verb] = row.paused ? ['Resume', 'resume'] : ['Pause', 'pause'];
    return [
      can('schedule', profile) && origin === 'api' && rowButton(`Edit the schedule of ${row.dataset}`, 'edit', act(() => edit(row, host))),
      can('schedule', profile) && button(label, { kind: 'small schedule-toggle', onclick: act(() => api.post(`/v1/schedules/${verb}`, { body, query: { host } })) }),
      can('backup', profile) && button('Run now', { kind: 'small', onclick: act(() => startJob(`${titleOf(row)} is queued.`, '/v1/schedules/run', body, host)) }),
    ];
  }

  return listSection(page, {
    title: 'Schedules',
    text: 'What runs by itself. A schedule from the configuration file is changed there, and can be paused or run here.',
    route: '/v1/schedules',
    host,
    key: titleOf,
    columns: (act) => [
      { label: 'Work', kind: 'main', cell: (row) => h('strong', titleOf(row)) },
      { label: 'Runs', cell: (row) => [describeSchedule(row.schedule), zoneOf(row) && h('span.sub', zoneOf(row))] },
      { label: 'Next run', cell: nextRun },
      { label: 'Actions', kind: 'actions', cell: (row) => buttons(row, act) },
    ],
    empty: { icon: 'calendar', title: 'Nothing is scheduled', text: 'Give a dataset or its profile a schedule, and it appears here.' },
  });
}
