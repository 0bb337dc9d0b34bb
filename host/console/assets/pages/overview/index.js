// Overview: is everything protected? It asks each host for one overview, and shows them as one.

import { button } from '../../components/button.js';
import { card, pageHeader } from '../../components/layout.js';
import { emptyState } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { href } from '../../lib/router.js';
import { canSomewhere } from '../../lib/session.js';
import { attentionCard } from './attention.js';
import { datasetsCard } from './datasets.js';
import { merge } from './model.js';
import { summary } from './summary.js';
import { vaultsCard } from './vaults.js';

const refreshMs = 3000;
const busyRefreshMs = 1000;

export async function render(page) {
  const satellites = new Map(); // by name: {overview} or {error}, and whether a request is under way
  const [top, middle, bottom] = [h('.stack'), h('div'), h('.stack')];
  let own;
  let refresh;
  let hasChanged = false; // a satellite's part of the change comes after the refresh
  const changed = () => {
    hasChanged = true;
    return refresh();
  };
  const datasets = datasetsCard(page, changed);

  function draw() {
    const model = merge(own, satellites);
    const isEmpty = model.datasets.length === 0;
    patch(top, isEmpty ? null : summary(model), attentionCard(model, changed));
    patch(middle, isEmpty ? firstSteps(model) : datasets.show(model));
    patch(bottom, vaultsCard(model, changed));
  }

  function pace() {
    const isBusy = hasChanged || merge(own, satellites).queues.some(({ running }) => running > 0);
    hasChanged = false;
    return isBusy ? busyRefreshMs : refreshMs;
  }

  // A satellite that is slow to answer holds up nothing else.
  async function askSatellite(host) {
    if (satellites.get(host)?.asking) return;
    satellites.set(host, { ...satellites.get(host), asking: true });
    satellites.set(host, await api.get('/v1/overview', { query: { host }, signal: page.signal }).then((overview) => ({ overview }), (error) => ({ error })));
    if (!page.signal.aborted) draw();
  }

  refresh = await page.poll(async () => {
    own = await api.get('/v1/overview', { signal: page.signal });
    own.satellites?.forEach(askSatellite);
    draw();
  }, pace);
  fill(page.root, pageHeader({ title: 'Overview' }), top, middle, bottom);
}

function firstSteps({ unknown }) {
  const mayAdd = canSomewhere('configure');
  return card({ key: 'first' }, unknown.length ? emptyState({ icon: 'server', title: 'No datasets on this host', text: 'Those of its satellites appear when they answer.' }) : emptyState({
    icon: 'shield',
    title: mayAdd ? 'Nothing is protected yet' : 'No datasets to show',
    text: mayAdd
      ? 'A dataset is one or more directories that are protected together. Back one up on the host, or add one here and give it a schedule.'
      : 'There is no dataset in the profiles that your role covers. An administrator can add one.',
    command: mayAdd && 'holdfast backup /srv/projects',
    action: mayAdd && button('Add a dataset', { icon: 'plus', kind: 'primary', href: href(['settings', 'datasets'], { add: 1 }) }),
  }));
}
