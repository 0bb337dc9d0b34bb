import { fill, h, patch } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { button } from './button.js';
import { errorState, loading } from './states.js';

/**
 * table draws rows. A column is {label, cell(row), kind, heading}; one that is false is left out. columns may be a function.
 * kind is 'main' for the column that names the row, 'number', 'actions' or 'select', and may add 'optional' for one that a
 * phone does without. On a phone each row becomes a small card. key(row) lets patch() follow a row that moves.
 */
export function table({ label, columns, rows, key }) {
  const shown = (typeof columns === 'function' ? columns() : columns).filter(Boolean);
  const heading = (column) => column.heading ?? (column.kind === 'actions' ? h('span.visually-hidden', column.label) : column.label);
  return h('.table-frame', h('table', { 'aria-label': label },
    h('thead', h('tr', shown.map((column) => h('th', { scope: 'col', class: column.kind }, heading(column))))),
    h('tbody', rows.map((row) => h('tr', { key: key?.(row) },
      shown.map((column) => h('td', { class: column.kind, 'data-label': column.label }, column.cell(row))))))));
}

/** pager is the foot of a table. A direction without a handler is disabled. */
export const pager = ({ text, previous, next }) =>
  h('.pager', h('span.muted', text), h('.actions',
    button('Previous', { icon: 'left', kind: 'small', disabled: !previous, onclick: previous || null }),
    button('Next', { icon: 'right', kind: 'small', disabled: !next, onclick: next || null })));

/**
 * pagedTable shows a list of any length a page at a time, so that it opens as fast as a short one.
 * load(after) returns {items, next}, as the API's lists do, and may add total. empty() is shown if there is nothing at all.
 * It returns an element with refresh(), which loads the page again and throws if it cannot; redraw(), which asks nothing;
 * restart(), which goes to the first page; and rows(). With lazy, nothing is loaded until the first refresh().
 * onPage is given each answer that is shown, and none that a later one has overtaken.
 */
export function pagedTable({ load, onPage, empty, lazy, ...layout }) {
  const element = h('.paged', loading());
  let trail = [{ after: undefined, skipped: 0 }]; // where each page begins, up to the one that is shown
  let page = { items: [] };
  let asked = 0;

  async function show(wanted) {
    const mine = ++asked;
    trail = wanted;
    const loaded = await load(wanted.at(-1).after);
    if (mine !== asked) return;
    if (!loaded.items.length && wanted.length > 1) return show(wanted.slice(0, -1)); // its rows have gone meanwhile
    page = loaded;
    onPage?.(page);
    redraw();
  }

  const turn = (wanted) => show(wanted).catch((error) => error.name === 'AbortError' || fill(element, errorState(error, () => turn(wanted))));

  const turnTo = (wanted) => async () => {
    await turn(wanted);
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  };

  function redraw() {
    const { items, next, total } = page;
    const { skipped } = trail.at(-1);
    if (!items.length) return patch(element, empty());
    return patch(element, table({ ...layout, rows: items }), (next || trail.length > 1) ? pager({
      text: `${number(skipped + 1)}–${number(skipped + items.length)}${total ? ` of ${number(total)}` : ''}`,
      previous: trail.length > 1 && turnTo(trail.slice(0, -1)),
      next: next && turnTo([...trail, { after: next, skipped: skipped + items.length }]),
    }) : null);
  }

  if (!lazy) turn(trail);
  return Object.assign(element, { refresh: () => show(trail), redraw, restart: () => turn(trail.slice(0, 1)), rows: () => page.items });
}

/** pagesOf is a load function for a list that is in memory. */
export const pagesOf = (items, size = 50) => (after = 0) => {
  const all = typeof items === 'function' ? items() : items;
  return { items: all.slice(after, after + size), next: after + size < all.length ? after + size : undefined, total: all.length };
};
