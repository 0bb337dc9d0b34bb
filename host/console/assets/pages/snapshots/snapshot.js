// One snapshot: its heading, and the tabs that look at a path in it.

import { button } from '../../components/button.js';
import { badge, pageHeader, tabs } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count, dateTime, when } from '../../lib/format.js';
import { can } from '../../lib/session.js';
import { isDirectory, pageSize } from '../files/parts.js';
import { Path } from '../files/path.js';
import { datasetOf, links, placeOf } from '../files/place.js';
import { browse } from './browse.js';
import { changes } from './changes.js';
import { history } from './history.js';
import { holdButton } from './hold.js';
import { consistency, marks } from './marks.js';

const views = { browse, changes, history };

function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

/**
 * Each of the views is given the page, and:
 *   place, snapshot, path    what the address names; the snapshot as the API describes it
 *   listing                  the first page of the path, or nothing if this snapshot does not have it
 *   earlier                  the name of the snapshot before
 *   mayRead, mayRestore      whether to offer the contents
 */
export async function renderSnapshot(page) {
  const [reference, tab = 'browse'] = page.parts;
  if (!Object.hasOwn(views, tab)) return fill(page.root, emptyState({ icon: 'search', title: 'There is no such page' }));
  const place = placeOf(page.query);
  const path = Path.ofBytes(page.bytes('path'));
  const list = (at, limit) => api.get(api.path`/v1/snapshots/${reference}/entries`, { query: { ...place, path: at.bytes, limit }, signal: page.signal });
  const [listing, dataset] = await Promise.all([
    list(path, tab === 'browse' ? pageSize : 1).catch(unlessMissing),
    // A vault may have a dataset that the host no longer knows.
    api.get(api.path`/v1/datasets/${datasetOf(reference) || reference}`, { query: { host: place.host }, signal: page.signal }).catch(unlessMissing),
  ]);
  const { snapshot, earlier, later } = listing ?? await list(new Path(), 1);
  const offers = (permission) => !snapshot.metadata_only && can(permission, dataset?.profile);
  const view = { page, place, snapshot, path: listing ? Path.of(listing.entry) : path, listing, earlier, mayRead: offers('read'), mayRestore: offers('restore') };
  const step = (label, icon, to) => button(label, { icon, iconOnly: true, ...(to ? { href: links[tab](place, to, view.path) } : { disabled: true }) });
  const directory = listing && !isDirectory(listing.entry) ? view.path.parent : view.path;
  page.title([view.path.name.text, snapshot.snapshot].filter(Boolean).join(' in '));
  fill(page.root,
    pageHeader({
      back: { label: 'Snapshots', href: links.list(place, snapshot.dataset) },
      title: h('span.marked', snapshot.snapshot,
        place.host && badge(place.host, { icon: 'server' }), place.vault && badge(`Vault ${place.vault}`, { icon: 'vault' }), marks(snapshot)),
      text: [when(snapshot.time, dateTime), ` · ${bytes(snapshot.bytes)} in ${count(snapshot.files, 'file')} · `, consistency(snapshot)],
      actions: [h('.steps-in-time', step('Earlier snapshot', 'left', earlier), step('Later snapshot', 'right', later)), holdButton(place, snapshot, dataset?.profile, page.reload)],
    }),
    tabs('Views of the snapshot', [
      { label: 'Files', href: links.browse(place, snapshot.snapshot, view.path), current: tab === 'browse' },
      { label: 'Changes', href: links.changes(place, snapshot.snapshot, directory), current: tab === 'changes' },
      { label: 'History', href: links.history(place, snapshot.snapshot, view.path), current: tab === 'history' },
      { label: 'Space', href: links.space(place, snapshot.snapshot, listing && directory) },
      { label: 'Search', href: links.search(place, snapshot.snapshot, listing && directory) },
    ]),
    await views[tab](view));
}
