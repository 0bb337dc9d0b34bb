// Settings: a tab for each kind. A section fills the page's body, and is drawn anew after each change.

import { hostPicker } from '../../components/hostpicker.js';
import { pageHeader, tabs } from '../../components/layout.js';
import { errorState, loading } from '../../components/states.js';
import { ApiError } from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { href } from '../../lib/router.js';
import { can, canSomewhere } from '../../lib/session.js';
import { datasets } from './datasets.js';
import { profiles } from './profiles.js';
import { roles } from './roles.js';
import { schedules } from './schedules.js';
import { tokens } from './tokens.js';
import { users } from './users.js';

// Users, roles and tokens are each host's own, and are not reached through another.
const sections = [
  { name: 'datasets', label: 'Datasets', render: datasets },
  { name: 'profiles', label: 'Profiles', render: profiles },
  { name: 'schedules', label: 'Schedules', render: schedules },
  { name: 'users', label: 'Users', render: users, isAccess: true },
  { name: 'roles', label: 'Roles', render: roles, isAccess: true },
  { name: 'tokens', label: 'Tokens', render: tokens, isAccess: true },
];

export async function render(page) {
  const offered = sections.filter(({ isAccess }) => (isAccess ? can('access') : canSomewhere('view')));
  const section = page.parts.length ? sections.find(({ name }) => name === page.parts[0]) : offered[0];
  if (!section) throw new ApiError(404, 'There are no such settings.');
  const body = h('.stack', loading());
  page.title(section.label);
  fill(page.root,
    pageHeader({ title: 'Settings', actions: !section.isAccess && hostPicker(page, ['settings', section.name]) }),
    tabs('Settings', offered.map(({ name, label, isAccess }) =>
      ({ label, href: href(['settings', name], { host: !isAccess && page.query.host }), current: name === section.name }))),
    body);
  try {
    fill(body, await section.render(page));
  } catch (error) {
    if (error.isOutage || page.signal.aborted) throw error;
    fill(body, errorState(error, page.reload)); // below the tabs, which lead elsewhere
  }
}
