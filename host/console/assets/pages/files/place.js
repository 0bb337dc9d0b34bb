// Where snapshots are: a place is {host, vault}, which are absent for this host and for its store. It goes into every
// request and every link of the pages that read snapshots.

import { select } from '../../components/form.js';
import { notice } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { href } from '../../lib/router.js';
import { can } from '../../lib/session.js';

export const placeOf = ({ host, vault }) => ({ host: host || undefined, vault: vault || undefined });

export const datasetOf = (snapshot) => snapshot.slice(0, snapshot.lastIndexOf('@'));

/** The addresses of the views. A path may be left out, for the top. */
export const links = {
  list: (place, dataset, more) => href(['snapshots'], { dataset, ...place, ...more }),
  browse: (place, snapshot, path) => href(['snapshots', snapshot], { ...place, path: path?.bytes }),
  changes: (place, snapshot, path, more) => href(['snapshots', snapshot, 'changes'], { ...place, ...more, path: path?.bytes }),
  history: (place, snapshot, path) => href(['snapshots', snapshot, 'history'], { ...place, path: path?.bytes }),
  space: (place, snapshot, path) => href(['search', 'space'], { snapshot, ...place, path: path?.bytes }),
  search: (place, snapshot, path, filters) => href(['search'], { snapshot, ...place, path: path?.bytes, ...filters }),
};

// A host that is stopped is known at once. This is for one that has only just gone silent.
const satellitePatienceMs = 3000;

/** loadDatasets returns those of this host and its satellites, each with its host, and a notice for each satellite that is away. */
export async function loadDatasets(signal) {
  const [datasets, hosts] = await Promise.all([api.list('/v1/datasets', { signal }), can('view') ? api.list('/v1/hosts', { signal }) : []]);
  const satellites = hosts.filter(({ relation }) => relation === 'satellite').map(({ host }) => host);
  const answers = await Promise.allSettled(satellites.map((host) =>
    api.list('/v1/datasets', { query: { host }, signal: AbortSignal.any([signal, AbortSignal.timeout(satellitePatienceMs)]) })));
  signal.throwIfAborted();
  return {
    datasets: [...datasets, ...answers.flatMap(({ value = [] }, i) => value.map((dataset) => ({ ...dataset, host: satellites[i] })))],
    away: satellites.filter((_, i) => !answers[i].value).map((host) =>
      notice('warn', `The satellite ${host} does not answer, so its datasets are left out.`, h('a', { href: href(['hosts']) }, 'Hosts'))),
  };
}

/** loadVaults returns those of a host, or none to somebody who may not list them. */
export const loadVaults = (host, signal) => (can('view') ? api.list('/v1/vaults', { query: { host }, signal }) : []);

/** chooseDataset returns the one that an address names, or else the one that was backed up last. */
export function chooseDataset(datasets, name, host) {
  const named = datasets.filter(({ dataset }) => dataset === name);
  if (name) return named.find((each) => each.host === host) ?? (host ? undefined : named[0]) ?? { dataset: name, host, snapshots: 0 };
  const time = ({ last_success: last }) => (last ? Date.parse(last) : 0);
  return datasets.filter((each) => !host || each.host === host).reduce((best, each) => (!best || time(each) > time(best) ? each : best), undefined);
}

/** datasetSelect calls onchoose with a dataset or, if there is a label for all of them and that is chosen, with undefined. */
export function datasetSelect(datasets, current, onchoose, all) {
  const offered = !current || datasets.includes(current) ? datasets : [current, ...datasets];
  const options = offered.map(({ dataset, host }, i) => [String(i), host ? `${dataset} on ${host}` : dataset]);
  return select(all ? [['-1', all], ...options] : options, {
    'aria-label': 'Dataset', value: String(offered.indexOf(current)), onchange: (event) => onchoose(offered[event.target.value]),
  });
}

/** vaultSelect is nothing on a host without vaults. */
export function vaultSelect(vaults, current, onchoose) {
  const names = [...new Set([...vaults.map(({ vault }) => vault), current].filter(Boolean))];
  return names.length > 0 && select([['', 'In the store'], ...names.map((name) => [name, `In vault ${name}`])], {
    'aria-label': 'Store or vault', value: current ?? '', onchange: (event) => onchoose(event.target.value || undefined),
  });
}
