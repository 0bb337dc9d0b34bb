// The answer in one line, the figures behind it, and the growth of it all.

import { icon } from '../../components/icon.js';
import { h } from '../../lib/dom.js';
import { bytes, count, number, relative } from '../../lib/format.js';
import { href } from '../../lib/router.js';
import { can } from '../../lib/session.js';
import { growthChart, totalGrowth } from './growth.js';
import { isStandingBy, isUnprotected, lastSuccessOf, shortfallOf } from './model.js';

const sum = (items, pick) => items.reduce((total, item) => total + pick(item), 0);

const namedMax = 3;

const names = (datasets) =>
  datasets.slice(0, namedMax).map(({ dataset }) => dataset).join(', ') + (datasets.length > namedMax ? ` and ${number(datasets.length - namedMax)} more` : '');

/** verdict is good only if nothing is wrong and nothing is unknown. */
function verdict({ datasets, attention, unknown, system }) {
  const bare = datasets.filter(isUnprotected);
  if (attention.length) {
    return { tone: 'warn', icon: 'shield-alert', title: `${count(attention.length, 'thing needs', 'things need')} attention`, text: 'See below for what is wrong, and what to do.' };
  }
  if (unknown.length) return { tone: 'info', icon: 'clock', title: 'Waiting for an answer', text: `From ${unknown.join(', ')}.` };
  if (bare.length) {
    return { tone: 'info', icon: 'clock', title: `${count(bare.length, 'dataset is', 'datasets are')} not protected yet`, text: 'Protection begins when the first backup or copy has finished.' };
  }
  const short = datasets.filter(shortfallOf);
  if (short.length) {
    const text = [...Map.groupBy(short, shortfallOf)].map(([shortfall, some]) => `${shortfall}: ${names(some)}.`).join(' ');
    return { tone: short.some(({ late }) => late) ? 'warn' : 'info', icon: 'shield-alert', title: `${count(short.length, 'dataset is', 'datasets are')} not fully protected`, text };
  }
  if (datasets.every(isStandingBy)) {
    return { tone: 'good', icon: 'shield', title: 'Standing by', text: `This host keeps ${count(datasets.length, 'replica')}${system?.partner ? ` for ${system.partner}` : ''}.` };
  }
  const time = (dataset) => Date.parse(lastSuccessOf(dataset));
  const stalest = datasets.filter((dataset) => !isStandingBy(dataset)).reduce((a, b) => (time(b) < time(a) ? b : a));
  const age = relative(time(stalest));
  return {
    tone: 'good',
    icon: 'shield',
    title: can('view') ? 'Everything is protected' : 'Your datasets are protected',
    text: age === 'just now' ? 'Each dataset was backed up just now.' : `The least recently backed up is ${stalest.dataset}, ${age}.`,
  };
}

const figure = (label, value, note) => h('div', h('dt', label), h('dd', h('strong', value), h('span.sub', note)));

function queueFigure(queues) {
  const [running, queued, waiting] = ['running', 'queued', 'waiting'].map((status) => sum(queues, (queue) => queue[status]));
  const note = [queued && `${number(queued)} queued`, waiting && `${number(waiting)} waiting`].filter(Boolean).join(', ');
  return figure('Jobs', h('a', { href: href(['jobs']) }, running ? `${number(running)} running` : 'Idle'), note || 'none queued');
}

export function summary(model) {
  const { datasets, freeBytes, queues } = model;
  const { tone, icon: name, title, text } = verdict(model);
  const restorable = datasets.filter((dataset) => !dataset.metadata_only);
  const growth = totalGrowth(restorable);
  const replicas = datasets.filter(isStandingBy);
  return h('section.card.summary', { key: 'summary' },
    h('.summary-text',
      h('.verdict', { class: tone, role: 'status' }, h('.verdict-icon', icon(name)), h('div', h('h2', title), h('p.muted', text))),
      h('dl.figures',
        growth.length > 0 && figure('Protected', bytes(sum(restorable, (each) => each.bytes)), count(sum(restorable, (each) => each.files), 'file')),
        replicas.length > 0 && figure('Replicas', number(replicas.length), `${number(replicas.filter(({ replica }) => replica.state === 'current').length)} in step`),
        replicas.length < datasets.length && figure('Snapshots', number(sum(datasets, (each) => each.snapshots)), `of ${count(datasets.length, 'dataset')}`),
        freeBytes !== undefined && figure('Store', bytes(freeBytes), 'free'),
        queueFigure(queues))),
    growth.length > 1 && growthChart(growth));
}
