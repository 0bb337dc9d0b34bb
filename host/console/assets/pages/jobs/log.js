// What a job has said, and what the journal has recorded of it.

import { badge, card } from '../../components/layout.js';
import { h } from '../../lib/dom.js';
import { clock, count, when } from '../../lib/format.js';

const levels = { warn: () => badge('warning', { tone: 'warn' }), error: () => badge('error', { tone: 'bad' }) };

const line = ({ position, time }, tag, text) => h('li', { key: position }, when(time, clock), h('div', tag && [tag, ' '], text));

export const messagesCard = ({ messages }) => card({ title: 'Messages', key: 'messages' }, messages.length
  ? h('ol.log', { tabindex: 0, 'aria-label': 'Messages' }, messages.map((each) => line(each, levels[each.level]?.(), h('span.message', each.text))))
  : h('p.card-body.muted', 'The job has said nothing.'));

export const eventsCard = ({ events, earlier, steps }) => card({ title: 'Events', text: earlier && `After ${count(earlier, 'earlier one')}.`, key: 'events' },
  h('ol.log', { tabindex: 0, 'aria-label': 'Events' }, events.map((event) => line(event,
    h('code', { title: `Position ${event.position} in the journal` }, event.type),
    h('span.muted.message', [steps?.[event.step]?.name, event.text, isRequest(event) && event.caller && `by ${event.caller}`].filter(Boolean).join(' · '))))));

const isRequest = ({ type }) => ['job.submitted', 'job.abort-requested', 'job.retried', 'job.resumed'].includes(type);
