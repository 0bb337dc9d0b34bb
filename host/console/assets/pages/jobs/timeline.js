// A job's steps against time. Each attempt, wait and undo is a bar, read from the job's events since it was last retried.

import { status } from '../../components/layout.js';
import { now } from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { clock, count, duration } from '../../lib/format.js';

const begins = { 'job.step-started': 'work', 'job.undo-started': 'undo', 'job.waiting': 'wait' };
const ends = { 'job.step-done': 'done', 'job.step-failed': 'failed' };
const legend = { done: 'Done', running: 'Running', wait: 'Waiting', failed: 'Failed', work: 'Cut short', undo: 'Undo' };

/** spansOf returns {step, kind, from, to}. A span lasts until the next event, but a request to abort does not end it. */
function spansOf(job) {
  const spans = [];
  let open;
  const retried = job.events.findLastIndex(({ type }) => type === 'job.retried'); // which may have been days later
  for (const event of job.events.slice(retried + 1).filter(({ type }) => type !== 'job.abort-requested')) {
    const time = Date.parse(event.time);
    if (open) spans.push({ ...open, kind: ends[event.type] ?? (event.type === 'job.waiting' && open.kind === 'work' ? 'wait' : open.kind), to: time });
    open = begins[event.type] && { step: event.step ?? open?.step, kind: begins[event.type], from: time };
  }
  if (open) spans.push({ ...open, kind: open.kind === 'work' ? 'running' : open.kind, to: Math.max(now(), open.from) });
  return spans;
}

function stepStatus(step, job) {
  if (step.error) return status(step.name, { tone: 'bad', title: 'Failed' });
  if (step.undone) return status(step.name, { icon: 'restore', title: 'Undone' });
  if (step.ended) return status(step.name, { tone: 'good', title: 'Done' });
  if (step.started && job.status === 'running') return status(step.name, { tone: 'info', icon: 'spinner', title: 'Running' });
  return status(step.name, job.ended ? { icon: 'minus', title: 'Not finished' } : { tone: step.started && 'warn', icon: 'clock', title: 'To come' });
}

export function timeline(job) {
  const spans = spansOf(job);
  const [first, last] = [spans[0]?.from, spans.at(-1)?.to];
  const percent = (ms) => `${(100 * ms) / (last - first || 1)}%`;
  const bar = ({ kind, from, to }) =>
    h('span.span', { class: `span-${kind}`, title: `${legend[kind]}: ${duration(to - from)} from ${clock(from)}`, style: { left: percent(from - first), width: percent(to - from) } });

  function row(step, index) {
    const own = spans.filter((span) => span.step === index);
    return h('li',
      h('div', stepStatus(step, job), step.attempts > 1 && h('span.sub', count(step.attempts, 'attempt'))),
      h('.track', own.map(bar)),
      h('span.muted', own.length > 0 && duration(own.reduce((total, span) => total + span.to - span.from, 0))));
  }

  const kinds = Object.keys(legend).filter((kind) => spans.some((span) => span.kind === kind));
  return h('.card-body',
    h('ol.timeline', (job.steps ?? []).map(row),
      spans.length > 0 && h('li.axis', { 'aria-hidden': true }, h('div'), h('div', h('span', clock(first)), h('span', `+${duration(last - first)}`)))),
    kinds.length > 1 && h('.legend', kinds.map((kind) => h('span', h('i.span', { class: `span-${kind}` }), legend[kind]))));
}
