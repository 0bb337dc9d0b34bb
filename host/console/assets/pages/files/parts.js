// What the views of files have in common.

import { button } from '../../components/button.js';
import { icon } from '../../components/icon.js';
import { badge } from '../../components/layout.js';
import { notice } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, sentence } from '../../lib/format.js';
import { Path } from './path.js';

export const pageSize = 100;

export const isDirectory = (entry) => entry.type === 'directory';

export const typeIcon = (entry) => h('span.type', { class: entry.type }, icon({ directory: 'folder', symlink: 'link' }[entry.type] ?? 'file'));

/** sizeOf is a dash for what has no size, such as a link or a device. */
export const sizeOf = (entry) => (entry.type === 'file' || isDirectory(entry) ? bytes(entry.size) : h('span.faint', '—'));

/** entryCell names an entry. Below the name may go a second line. */
export const entryCell = (entry, address, { name = Path.of(entry).name, after, below } = {}) =>
  h('.entry', typeIcon(entry), h('div',
    h('a', { href: address }, name.element()),
    entry.target && h('span.muted', ' → ', Path.of(entry, 'target').element()),
    ' ',
    entry.unreadable && badge('Unreadable', { tone: 'warn', title: 'The backup could not read this, so the snapshot has an older state or none.' }),
    after,
    below && h('span.sub', below)));

// A path can be thousands of directories deep.
const crumbsMax = 7;

/** breadcrumbs links to the top, which is labelled, and to the nearest directories above a path. */
export function breadcrumbs(top, path, linkTo) {
  const trail = [];
  let above = path;
  for (; !above.isTop && trail.length < crumbsMax; above = above.parent) trail.unshift(above);
  const crumb = (at, label, attributes) => h('li', h('a', { href: linkTo(at), 'aria-current': at.raw === path.raw ? 'location' : null, ...attributes }, label));
  return h('nav.crumbs', { 'aria-label': 'Path' }, h('ol',
    crumb(new Path(), top),
    !above.isTop && crumb(above, '…', { 'aria-label': 'Further up' }),
    trail.map((at) => crumb(at, at.name.element()))));
}

/** downloadButton saves a file as it is, and a directory as a tar archive. It is nothing for what has no contents. */
export function downloadButton(place, snapshot, entry, options) {
  if (entry.absent || !(entry.type === 'file' || isDirectory(entry))) return null;
  const route = api.path`/v1/snapshots/${snapshot}/` + (isDirectory(entry) ? 'archive' : 'content');
  return button(isDirectory(entry) ? 'Download as tar' : 'Download', {
    icon: 'download', download: true, href: api.downloadURL(route, { ...place, path: Path.of(entry).bytes }), ...options,
  });
}

/** labelled puts a label before a control. */
export const labelled = (label, control) => h('label.labelled', h('span.muted', label), control);

/** inRow is the look of a button in the row of a table. */
export const inRow = { iconOnly: true, kind: 'quiet small' };

export const damageNotice = (damage) => damage && notice('bad', sentence(damage));

const fillingMsMax = 500;

/**
 * filled is a load function of pagedTable for a route whose pages may be short: it asks for more until it has a whole
 * page, or has something and has tried for a while. load is given {after, limit}. What is damaged is told in remarks.
 */
export const filled = (load, remarks, size = pageSize) => async (after) => {
  const began = performance.now();
  const whole = { items: [], next: after };
  do {
    const page = await load({ after: whole.next, limit: size - whole.items.length });
    whole.items.push(...page.items);
    whole.next = page.next;
    if (page.damage) fill(remarks, damageNotice(page.damage));
  } while (whole.next && whole.items.length < size && (!whole.items.length || performance.now() - began < fillingMsMax));
  return whole;
};
