// The space of a directory as bars: its largest entries, and its files by owner, type and age. Each leads to its files.

import { card } from '../../components/layout.js';
import { loading, notice } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count, sentence } from '../../lib/format.js';
import { Path } from '../files/path.js';
import { links } from '../files/place.js';
import { colourOf, percent } from './treemap.js';

const barsMax = 7;

const ages = {
  'under 1 day': { newer: '1d' },
  '1 to 7 days': { older: '1d', newer: '7d' },
  '7 to 30 days': { older: '7d', newer: '30d' },
  '30 to 90 days': { older: '30d', newer: '90d' },
  '90 days to 1 year': { older: '90d', newer: '365d' },
  '1 to 3 years': { older: '365d', newer: '1095d' },
  'over 3 years': { older: '1095d' },
};

// As the daemon has it, the dots that a name begins with do not start an extension.
function ofExtension(extension) {
  const quoted = extension.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return { syntax: 'regex', pattern: extension ? `(?i)[^.].*\\.${quoted}$` : '^\\.*[^.]*$|\\.$' };
}

const groupings = [
  { by: 'owner', title: 'By owner', label: ({ owner }) => Path.ofValue(owner).element(), filters: ({ owner }) => ({ owner }) },
  { by: 'extension', title: 'By type', label: ({ extension }) => (extension ? Path.ofValue(`.${extension}`).element() : 'No extension'), filters: ({ extension }) => ofExtension(extension) },
  { by: 'age', title: 'By age', label: ({ age }) => sentence(age), filters: ({ age }) => ages[age] },
];

/** shares returns four cards, of which three fill themselves. */
export function shares({ place, snapshot, path, top, linkTo, signal }) {
  const largest = (top.tiles ?? []).slice(0, barsMax).map((tile, index) => {
    const at = path.child(Path.of(tile, 'name'));
    return { ...tile, label: [at.name.element(), tile.type === 'directory' && '/'], href: linkTo({ ...tile, path: at }), colour: colourOf(index) };
  });
  const bodies = groupings.map(() => h('div', loading('Adding up')));

  // One after another: the daemon adds up all three at the first request, and remembers them.
  async function fillAll() {
    for (const [index, { by, label, filters }] of groupings.entries()) {
      const rows = [];
      try {
        for await (const line of api.lines(api.path`/v1/snapshots/${snapshot}/usage`, { query: { ...place, path: path.bytes, by, top: barsMax }, signal })) {
          if (!line.total) rows.push({ label: label(line), bytes: line.size, files: line.files, href: links.search(place, snapshot, path, { type: 'file', ...filters(line) }) });
        }
        fill(bodies[index], bars(rows, top));
      } catch (error) {
        if (signal.aborted) return;
        fill(bodies[index], h('.card-body', notice('bad', sentence(error.message))));
      }
    }
  }
  fillAll();
  return [card({ title: 'Largest' }, bars(largest, top)), groupings.map(({ title }, index) => card({ title }, bodies[index]))];
}

function bars(rows, whole) {
  const rest = (key) => rows.reduce((left, row) => left - row[key], whole[key]);
  const others = rest('bytes') > 0 && { label: rows.length ? 'Others' : 'Many small files', bytes: rest('bytes'), files: rest('files'), colour: 'var(--line-strong)' };
  return h('ul.shares', [...rows, others].filter(Boolean).map((row) => h('li',
    h(row.href ? 'a.share' : '.share.muted', { href: row.href, title: count(row.files, 'file') },
      h('span.truncate', { title: typeof row.label === 'string' && row.label }, row.label), h('span.share-size', bytes(row.bytes)), h('span.share-percent', percent(row.bytes, whole.bytes)),
      h('span.share-bar', h('span', { style: { width: `${(100 * row.bytes) / whole.bytes}%`, background: row.colour ?? 'var(--series-1)' } }))))));
}
