// The parts that pages are laid out with.

import { h } from '../lib/dom.js';
import { icon } from './icon.js';

/** pageHeader has the page's one h1. back is {label, href}. */
export const pageHeader = ({ title, text, back, actions }) =>
  h('header.page-header',
    h('.page-heading', back && h('a.back', { href: back.href }, icon('left'), back.label), h('h1', title), text && h('p.muted', text)),
    actions && h('.actions', actions));

/** card is a surface, with an optional heading. Its content reaches its edges; wrap text in '.card-body'. */
export const card = ({ title, text, actions, ...attributes }, ...content) =>
  h('section.card', attributes,
    (title || actions) && h('header.card-header', h('div', title && h('h2', title), text && h('p.muted', text)), actions && h('.actions', actions)),
    content);

/** tabs links to sibling views, each {label, href, current, count}. */
export const tabs = (label, items) =>
  h('nav.tabs', { 'aria-label': label }, items.filter(Boolean).map((item) =>
    h('a', { href: item.href, 'aria-current': item.current ? 'page' : null }, item.label, item.count !== undefined && h('span.tab-count', item.count))));

/** facts lists [name, value] pairs, and leaves out those without a value. */
export const facts = (pairs) =>
  h('dl.facts', pairs.filter((pair) => pair?.[1] || pair?.[1] === 0).map(([name, value]) => h('div', h('dt', name), h('dd', value))));

/** badge labels something. tone is 'good', 'warn', 'bad' or 'info', and otherwise it is grey. */
export const badge = (text, { tone, icon: name, title } = {}) => h('span.badge', { class: tone, title }, name && icon(name), text);

/** status is a state in words, after an icon in the colour of its tone. Colour never says it alone. */
export const status = (text, { tone, icon: name, title } = {}) =>
  h('span.status', { class: tone, title }, icon(name ?? { good: 'ok', warn: 'warning', bad: 'error' }[tone] ?? 'clock'), h('span', text));

/** meter is a bar that is filled to a fraction. */
export const meter = (fraction, label) =>
  h('.meter', { role: 'progressbar', 'aria-label': label, 'aria-valuenow': Math.round(100 * Math.min(1, fraction)) },
    h('span', { style: { width: `${100 * Math.min(1, fraction)}%` } }));
