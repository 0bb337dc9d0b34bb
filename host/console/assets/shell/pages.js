// The pages, in the order of the navigation. Each module exports render(page): see frame.js for what it is given.

import * as hosts from '../pages/hosts/index.js';
import * as jobs from '../pages/jobs/index.js';
import * as overview from '../pages/overview/index.js';
import * as search from '../pages/search/index.js';
import * as settings from '../pages/settings/index.js';
import * as snapshots from '../pages/snapshots/index.js';
import { can, canSomewhere } from '../lib/session.js';

const viewsSomething = () => canSomewhere('view');

export const pages = [
  { name: '', label: 'Overview', icon: 'shield', shortcut: 'o', render: overview.render, allowed: viewsSomething },
  { name: 'snapshots', label: 'Snapshots', icon: 'layers', shortcut: 's', render: snapshots.render, allowed: viewsSomething },
  { name: 'search', label: 'Search and space', short: 'Search', icon: 'search', shortcut: 'f', render: search.render, allowed: viewsSomething },
  { name: 'jobs', label: 'Jobs', icon: 'activity', shortcut: 'j', render: jobs.render, allowed: viewsSomething },
  { name: 'hosts', label: 'Hosts', icon: 'server', shortcut: 'h', render: hosts.render, allowed: () => can('view') },
  { name: 'settings', label: 'Settings', icon: 'sliders', shortcut: ',', render: settings.render, allowed: () => viewsSomething() || can('access') },
];
