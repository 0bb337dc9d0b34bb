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
    const [hosts, vaults, replicas] = await Promise.all(['/v1/hosts', '/v1/vaults', '/v1/replicas'].map((route) => api.list(route, { signal })));
    patch(nodes, systems(hosts, changed), vaultNodes(hosts, vaults, changed));
    patch(below, replicasCard(hosts, replicas, changed));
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
