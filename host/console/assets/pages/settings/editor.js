// The fields for the settings that datasets and profiles share. What is left empty is inherited.
// A definition is replaced whole, so every key that has no field here is kept, and shown as JSON.

import { checkbox, checkedValues, field, group, input, select, textarea } from '../../components/form.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { sentence } from '../../lib/format.js';
import { commonSchedules, describeSchedule, keepPeriods } from '../../lib/schedule.js';
import { can } from '../../lib/session.js';

const excludeRowsMax = 8;

export const linesOf = (text) => text.split('\n').filter((line) => line.trim());

/** scheduleFields offers the common schedules, and a field for any other. readSchedule gives the result. */
export function scheduleFields(value = '', { inherit } = {}) {
  const options = [...(inherit ? [['', 'Inherit']] : []), ...commonSchedules.map((each) => [each, describeSchedule(each)]), ['other', 'Another schedule…']];
  const isOther = !options.some(([option]) => option === value);
  const line = input({ name: 'cron', class: 'mono', value: isOther ? value : '', placeholder: '30 2 * * 1-5', required: true });
  const other = field('Cron line or interval', line, 'Minute, hour, day, month and weekday; “@every 10m”; or “on-change 30s”.');
  const show = (isShown) => {
    other.hidden = !isShown;
    line.disabled = !isShown;
  };
  show(isOther);
  return [field('Schedule', select(options, { name: 'schedule', value: isOther ? 'other' : value, onchange: (event) => show(event.target.value === 'other') })), other];
}

export const readSchedule = ({ elements }) => (elements.schedule.value === 'other' ? elements.cron.value.trim() : elements.schedule.value);

const choice = (label, name, value, options) => field(label, select([['', 'Inherit'], ...options], { name, value: String(value ?? '') }));

/** knownVaults is empty for a user who may not list them, and the dataset's own then stay as they are. */
export const knownVaults = async (host) => (can('view') ? (await api.list('/v1/vaults', { query: { host } })).map(({ vault }) => vault) : []);

export function settingsEditor(settings, vaultNames) {
  const { schedule, keep, exclude, content, replicate, index, vaults, ...others } = settings;
  const fields = [
    h('.fields', scheduleFields(schedule, { inherit: true })),
    group('Snapshots to keep',
      h('.fields.keep', keepPeriods.map((period) => field(sentence(period), input({ type: 'number', name: period, min: 0, value: keep?.[period] ?? '' }))),
        field('All within', input({ name: 'within', value: keep?.within ?? '' }))),
      h('span.hint', 'A number of each, and a time such as 7d. The others are removed after each backup. Left empty, the rule is inherited; any value here replaces the whole inherited rule. Without any rule, all are kept.')),
    field('Exclude', textarea({ name: 'exclude', rows: Math.min(Math.max(exclude?.length ?? 0, 2), excludeRowsMax), placeholder: '*.tmp', value: exclude?.join('\n') ?? '' }), 'A pattern a line, as in .gitignore. These replace the inherited ones.'),
    h('.fields',
      choice('Contents', 'content', content, [['full', 'Stored'], ['none', 'Not stored: search only']]),
      choice('Replica on the standby', 'replicate', replicate, [['true', 'Yes'], ['false', 'No']]),
      field('Search index', input({ name: 'index', placeholder: 'Inherit', value: index ?? '' }))),
    vaultNames.length > 0 && group('Vaults',
      h('.actions.vault-choices', vaultNames.map((name) => checkbox(name, { name: 'vaults', value: name, checked: !!vaults?.includes(name) }))),
      h('span.hint', `Those that are ticked replace the inherited ones. With none ticked, ${vaults?.length === 0 ? 'no vault gets a copy' : 'they are inherited'}.`)),
    h('details', { open: Object.keys(others).length > 0 }, h('summary.field-label', 'Plug-ins, hooks and other settings'),
      field('As JSON', textarea({ name: 'others', rows: 6, value: JSON.stringify(others, null, 2) }), 'The keys of the configuration file. A secret shown as “(hidden)” stays as it is.')),
  ];

  function read(form) {
    const text = (name) => form.elements[name].value.trim() || undefined;
    const rules = [...keepPeriods.map((period) => [period, Number(text(period) ?? 0)]), ['within', text('within')]].filter(([, value]) => value);
    // An empty list or rule overrides the profile's, where a missing one inherits it. One that was empty stays so.
    const orAsItWas = (value, was) => (Object.keys(value).length ? value : was && !Object.keys(was).length ? was : undefined);
    return {
      ...parseOthers(text('others') ?? '{}'),
      schedule: readSchedule(form) || undefined,
      keep: orAsItWas(Object.fromEntries(rules), keep),
      exclude: orAsItWas(linesOf(form.elements.exclude.value), exclude),
      content: text('content'),
      replicate: text('replicate') && text('replicate') === 'true',
      index: text('index'),
      vaults: vaultNames.length ? orAsItWas(checkedValues(form, 'vaults'), vaults) : vaults,
    };
  }

  return { fields, read };
}

function parseOthers(text) {
  let others;
  try {
    others = JSON.parse(text);
  } catch (error) {
    throw new api.ApiError(400, `The other settings are not JSON: ${error.message}`);
  }
  if (others?.constructor !== Object) throw new api.ApiError(400, 'The other settings must be an object, between { and }.');
  const doubled = ['name', 'paths', 'profile', 'schedule', 'keep', 'exclude', 'content', 'replicate', 'index', 'vaults'].find((key) => key in others);
  if (doubled) throw new api.ApiError(400, `“${doubled}” has a field of its own above; take it out of the other settings.`);
  return others;
}
