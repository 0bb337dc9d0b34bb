// Hosts: the two systems side by side, with the links between them drawn, and the vaults below.

import { button } from '../../components/button.js';
import { card, pageHeader } from '../../components/layout.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { can } from '../../lib/session.js';
import { linkLayer } from './links.js';
import { invite, join } from './pairing.js';
import { replicasCard } from './replicas.js';
import { linksOf, systems, vaultNodes } from './systems.js';

const refreshMs = 3000;

export async function render(page) {
  const { signal } = page;
  const [nodes, below] = [h('.topology-nodes'), h('.stack')];
  const drawing = h('.topology', nodes);
  const drawLinks = linkLayer(drawing, signal);
  let refresh;
  const changed = () => refresh();

  refresh = await page.poll(async () => {
    const [known, status] = await Promise.all([api.list('/v1/hosts', { signal }), api.get('/v1/status', { signal })]);
    const hosts = asTheyStand(known, status);
    patch(nodes, systems(hosts, changed), vaultNodes(hosts, status.vaults ?? [], changed));
    patch(below, replicasCard(hosts, status.replicas ?? [], changed));
    drawLinks(linksOf(hosts));
  }, refreshMs);

  fill(page.root,
    pageHeader({
      title: 'Hosts',
      actions: can('access') && [button('Join a host', { onclick: () => join().then(changed) }), button('Invite a host', { icon: 'plus', kind: 'primary', onclick: () => invite() })],
    }),
    card({}, drawing),
    below);
}

/** asTheyStand has this host speak for itself, and sets aside the last report of one that is out of reach, which may be old. */
function asTheyStand(hosts, status) {
  const isLost = ({ state }) => state && state !== 'reachable';
  const otherIsLost = hosts.some((host) => host.relation === 'counterpart' && isLost(host));
  return hosts.map((host) => {
    if (host.relation === 'self') return { ...host, modules: host.modules ?? status.modules, datasets: status.datasets.map(({ dataset }) => dataset) };
    const isStale = isLost(host) || (host.relation === 'counterpart' && otherIsLost);
    return isStale ? { ...host, replicas: host.replicas?.map((end) => ({ ...end, state: 'unknown' })) } : host;
  });
}
