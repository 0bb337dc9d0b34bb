import * as api from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { href, navigate } from '../lib/router.js';
import { can, session } from '../lib/session.js';
import { select } from './form.js';

/** hostPicker moves a view between this host and its satellites. It stays empty where there are none. */
export function hostPicker(page, parts) {
  const holder = h('span');
  const onchange = (event) => navigate(href(parts, { host: event.target.value }));
  if (can('view')) {
    api.list('/v1/hosts', { signal: page.signal }).then((hosts) => {
      const satellites = hosts.filter(({ relation }) => relation === 'satellite').map(({ host }) => host);
      if (satellites.length) fill(holder, select([['', session.host.name], ...satellites], { 'aria-label': 'Host', value: page.query.host ?? '', onchange }));
    }, () => {}); // the view's own request says what is wrong
  }
  return holder;
}
