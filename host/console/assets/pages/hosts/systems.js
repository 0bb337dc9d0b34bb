// The boxes of the drawing. Whatever a link can end at has a data-port.

import { button } from '../../components/button.js';
import { icon } from '../../components/icon.js';
import { badge, status } from '../../components/layout.js';
import { replicaStatus, replicaTone, vaultStatus } from '../../components/standing.js';
import { emptyState } from '../../components/states.js';
import { h } from '../../lib/dom.js';
import { count, number, printable } from '../../lib/format.js';
import { href } from '../../lib/router.js';
import { can } from '../../lib/session.js';
import { invite, revoke } from './pairing.js';

// More replicas than this on a host would tangle the drawing. The table below it has them all.
const replicasDrawnMax = 8;

const port = (host, ...part) => [host, ...part].join('/');

const roles = {
  primary: ['Primary', 'good'],
  standby: ['Standby', 'info'],
  demoting: ['Being demoted', 'warn'],
  deposed: ['Deposed', 'bad'],
};

const states = {
  reachable: ['Reachable', 'good'],
  unreachable: ['Unreachable', 'bad'],
  refusing: ['Refuses this host', 'bad'],
  revoked: ['Revoked', 'warn'],
};

function reach({ relation, state }) {
  if (relation === 'self') return badge('This host');
  // A host knows the state only of those that it talks to itself.
  return state && status(states[state][0], { tone: states[state][1] });
}

const revokeButton = (host, changed) => can('access') && host.relation !== 'self' && host.relation !== 'sibling' && (host.relation !== 'counterpart' || host.place === 'server') &&
  button(`Revoke ${host.host}`, { icon: 'trash', iconOnly: true, kind: 'quiet small danger', onclick: () => revoke(host).then(changed) });

function hostNode(host, changed) {
  const { modules = [], replicas = [], datasets = [] } = host;
  const isReachedHere = ['self', 'satellite'].includes(host.relation);
  return h('li.node', { key: host.host, class: host.place },
    h('header', { 'data-port': port(host.host) },
      h('.node-icon', icon('server')),
      h('.node-name', h('h3', host.host), h('span.sub', [host.place === 'server' ? 'Server' : 'Satellite', host.addresses?.[0]].filter(Boolean).join(' · '))),
      reach(host),
      revokeButton(host, changed)),
    host.error && h('p.node-error.message', host.error),
    modules.length > 0 && h('.node-modules', { 'data-port': port(host.host, 'modules') }, modules.map(({ module, peer }) =>
      badge(module, { tone: peer && 'linked', title: peer ? `Its peer is on ${peer}` : 'It has no peer in another system' }))),
    replicas.slice(0, replicasDrawnMax).map((end) =>
      h('.node-row', { 'data-port': port(host.host, 'dataset', end.dataset) }, icon('folder'), h('span.truncate', end.dataset), replicaStatus(end))),
    (datasets.length > 0 || isReachedHere) && h('.node-row.muted.small',
      h('span', [count(datasets.length, 'dataset'), replicas.length > replicasDrawnMax && `${number(replicas.length - replicasDrawnMax)} more replicated`].filter(Boolean).join(' · ')),
      isReachedHere && h('a', { href: href(['jobs'], { host: host.relation === 'satellite' && host.host }) }, 'Jobs')));
}

function system(hosts, changed) {
  const [label, tone] = roles[hosts[0].system] ?? ['System'];
  return h('section.system', { key: hosts[0].host },
    h('h2', h('span.role-dot', { class: tone }), label, hosts[0].epoch > 0 && h('span.muted.small', `epoch ${hosts[0].epoch}`)),
    h('ul', hosts.map((host) => hostNode(host, changed))));
}

const noStandby = () => h('section.system.absent', { key: '' }, emptyState({
  icon: 'server',
  title: 'No standby',
  text: 'A standby keeps live copies of datasets, and takes over if this host is lost.',
  action: can('access') && button('Invite a standby', { onclick: () => invite('standby') }),
}));

/** systems puts the primary first, whichever of the two this host is in. */
export function systems(hosts, changed) {
  const { own = [], other } = Object.groupBy(hosts.filter((host) => host.place), (host) => (host.relation === 'counterpart' ? 'other' : 'own'));
  const both = other?.[0].system === 'primary' ? [other, own] : [own, other];
  return both.map((members) => (members ? system(members, changed) : noStandby()));
}

/** vaultNodes are this host's vaults, and the hosts for which it keeps one. */
export function vaultNodes(hosts, vaults, changed) {
  const node = (name, text, ...more) => h('li.node', h('header', h('.node-icon', icon('vault')), h('.node-name', h('h3', name), h('span.sub.truncate', { title: text }, text)), more));
  const all = [
    ...vaults.map((vault) => node(vault.vault, printable(vault.place), vaultStatus(vault))),
    ...hosts.filter((host) => !host.place).map((host) =>
      node(host.host, host.relation === 'vault' ? 'Keeps a vault for this host' : 'Sends its snapshots here', reach(host), revokeButton(host, changed))),
  ];
  return all.length > 0 && h('section.system.vaults', { key: '/vaults' }, h('h2', 'Vaults'), h('ul', all));
}

/** linksOf returns {from, to, kind, tone, label}: the pairing of the servers, modules with their peers, and the replicas. */
export function linksOf(hosts) {
  const servers = hosts.filter((host) => host.place === 'server');
  const isDown = servers.some(({ state }) => state && state !== 'reachable');
  const links = servers.length === 2 ? [{ from: port(servers[0].host), to: port(servers[1].host), kind: 'pairing', tone: isDown && 'bad', label: isDown ? 'no contact' : 'paired' }] : [];
  for (const { host, relation, modules = [], replicas = [] } of hosts) {
    for (const peer of new Set(relation === 'counterpart' ? [] : modules.map((module) => module.peer).filter(Boolean))) {
      const isFirst = !links.some(({ kind }) => kind === 'modules');
      links.push({ from: port(host, 'modules'), to: port(peer, 'modules'), kind: 'modules', label: isFirst && 'module peers' });
    }
    for (const { dataset, peer, state } of replicas.filter(({ end }) => end === 'source')) {
      links.push({ from: port(host, 'dataset', dataset), to: port(peer, 'dataset', dataset), kind: 'replica', tone: replicaTone(state), label: !links.some(({ kind }) => kind === 'replica') && 'replica' });
    }
  }
  return links;
}
