// What takes the space in a directory of a snapshot: a map, and the shares of owners, types and ages.

import { button } from '../../components/button.js';
import { card, pageHeader } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import { toastError } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { bytes, count } from '../../lib/format.js';
import { href, navigate } from '../../lib/router.js';
import { breadcrumbs, damageNotice, isDirectory, labelled } from '../files/parts.js';
import { Path } from '../files/path.js';
import { chooseDataset, datasetOf, datasetSelect, links, loadDatasets, placeOf } from '../files/place.js';
import { shares } from './shares.js';
import { treemap } from './treemap.js';

export async function renderSpace(page, views) {
  const { query } = page;
  const { datasets, away } = await loadDatasets(page.signal);
  const dataset = chooseDataset(datasets, query.snapshot ? datasetOf(query.snapshot) : query.dataset, query.host);
  const header = pageHeader({
    title: 'Search and space', text: 'See what takes the space, and whose it is.',
    actions: dataset && labelled('Dataset', datasetSelect(datasets, dataset, (other) => navigate(href(['search', 'space'], { dataset: other.dataset, host: other.host })))),
  });
  const snapshot = query.snapshot ?? (query.vault && dataset ? `${dataset.dataset}@latest` : dataset?.last_snapshot);
  const content = snapshot ? await explore(page, placeOf({ host: dataset?.host, vault: query.vault }), snapshot) : card({}, emptyState({
    icon: 'treemap', title: 'There is nothing to map yet', text: 'The map is drawn from a snapshot.',
    action: button('Take the first', { href: links.list(placeOf(dataset ?? {}), dataset?.dataset) }),
  }));
  fill(page.root, header, views, away, content);
}

/** explore zooms without drawing the page anew, so that the map can move from one directory into the next. */
async function explore(page, place, snapshot) {
  const toolbar = h('.toolbar');
  const remarks = h('.remarks');
  const nothing = h('div');
  const breakdown = h('.breakdown');
  const zooms = new Map(); // the addresses on the screen that lead to another directory of the map
  let path;
  let asking = new AbortController();

  function zoomLink(to) {
    const address = links.space(place, snapshot, to);
    zooms.set(address, to);
    return address;
  }
  const linkTo = (tile) => (isDirectory(tile) ? zoomLink(tile.path) : links.browse(place, snapshot, tile.path));
  const map = treemap({ linkTo, onup: () => path.isTop || zoomTo(path.parent), signal: page.signal });

  async function show(wanted) {
    asking.abort();
    const signal = AbortSignal.any([page.signal, (asking = new AbortController()).signal]);
    const answer = await api.get(api.path`/v1/snapshots/${snapshot}/treemap`, { query: { ...place, path: wanted.bytes }, signal });
    const { top } = answer;
    [snapshot, path] = [answer.snapshot, Path.of(answer)];
    zooms.clear();
    page.title(`Space in ${path.name.text || snapshot}`);
    fill(toolbar,
      button('Zoom out', { icon: 'up', iconOnly: true, kind: 'small', ...(path.isTop ? { disabled: true } : { href: zoomLink(path.parent) }) }),
      breadcrumbs(snapshot, path, zoomLink),
      h('span.muted', h('strong.total', bytes(top.bytes)), ` in ${count(top.files, 'file')}`),
      button('Browse', { icon: 'folder', kind: 'small', href: links.browse(place, snapshot, path) }));
    fill(remarks, damageNotice(answer.damage));
    map.hidden = breakdown.hidden = top.bytes === 0;
    fill(nothing, map.hidden && emptyState({ icon: 'treemap', title: 'Nothing here takes any space', text: 'This directory has no files, or only empty ones.' }));
    if (map.hidden) return;
    map.show(top, path);
    fill(breakdown, shares({ place, snapshot, path, top, linkTo, signal }));
  }

  const zoomTo = (wanted) => show(wanted).then(() => history.pushState(null, '', links.space(place, snapshot, path)), toastError);

  function onclick(event) {
    const wanted = zooms.get(event.target.closest('a')?.getAttribute('href'));
    if (!wanted || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    zoomTo(wanted);
  }

  await show(Path.ofBytes(page.bytes('path')));
  return h('.stack', { onclick }, card({}, toolbar, remarks, nothing, map), breakdown);
}
