// What surrounds every page: the navigation, and the drawing of the view that the address names.

import { button } from '../components/button.js';
import { icon } from '../components/icon.js';
import { emptyState, errorState, loading, notice } from '../components/states.js';
import { connection } from '../lib/api.js';
import { fill, h, patch } from '../lib/dom.js';
import { poll } from '../lib/poll.js';
import { currentRoute, href, onNavigate } from '../lib/router.js';
import { session, signOut } from '../lib/session.js';
import { listenForShortcuts, showShortcuts } from './keyboard.js';
import { outageBanner } from './outage.js';
import { pages } from './pages.js';
import { themeButton } from './theme.js';

export function frame({ signal, onSignedOut }) {
  const offered = pages.filter((page) => page.allowed());
  const navigation = h('nav.navigation', { 'aria-label': 'Pages' });
  const main = h('main', { tabindex: -1 });
  let view = new AbortController();

  function show() {
    view.abort();
    view = new AbortController();
    const route = currentRoute();
    patch(navigation, offered.map((page) => link(page, route)));
    document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
    draw(main, route, AbortSignal.any([signal, view.signal]), show);
  }

  onNavigate(show);
  listenForShortcuts(offered, signal);
  show();
  return h('.frame',
    button('Skip to the page', { kind: 'skip', onclick: () => main.focus() }),
    h('aside.sidebar',
      h('a.brand', { href: href([]) }, h('.mark', icon('anchor')), h('div', h('strong', 'Holdfast'), h('span', session.host.name ?? location.hostname))),
      navigation,
      account(offered, onSignedOut)),
    h('.content', outageBanner, main));
}

const link = (page, route) =>
  h('a', { href: href([page.name]), 'aria-label': page.label, 'aria-current': page.name === route.name ? 'page' : null },
    icon(page.icon), h('span.long', page.label), h('span.short', page.short ?? page.label));

const account = (offered, onSignedOut) =>
  h('.account',
    h('.who', { title: `Holdfast ${session.host.version}` }, h('strong', session.user.user), h('span', session.user.roles.map(({ role }) => role).join(', ') || 'no role')),
    button('Keyboard shortcuts', { icon: 'keyboard', iconOnly: true, kind: 'quiet desktop', onclick: () => showShortcuts(offered) }),
    themeButton(),
    button('Sign out', { icon: 'leave', iconOnly: true, kind: 'quiet', onclick: () => signOut().finally(onSignedOut) }));

/**
 * draw calls a page's render with:
 *   root           the element to fill, which shows that it is loading until then
 *   parts, query   the rest of the address; bytes(name) gives a parameter exactly
 *   signal         ends when the user leaves the view: pass it to each request
 *   title(text)    names the view in the browser's tab and history
 *   poll(refresh, everyMs)   keeps the view current: see lib/poll.js
 *   reload()       draws the view anew
 * What render throws is shown in place of the page.
 */
async function draw(main, route, signal, reload) {
  const page = pages.find(({ name }) => name === route.name);
  const root = h('.page', loading());
  const stale = h('.stale');
  const title = (text) => {
    if (!signal.aborted) document.title = [text, session.host.name, 'Holdfast'].filter(Boolean).join(' · ');
  };
  // An outage has the banner.
  const report = (error) => patch(stale, error && !error.isOutage ? notice('warn', `This view is not up to date: ${error.message}`) : null);
  fill(main, stale, root);
  title(page?.label ?? 'Not found');
  if (!page?.allowed()) return fill(root, page ? notAllowed() : notFound());
  try {
    await page.render({ ...route, root, signal, title, reload, poll: (refresh, every) => poll(refresh, { every, signal, report }) });
  } catch (error) {
    if (signal.aborted) return;
    fill(root, errorState(error, reload));
    connection.addEventListener('back', reload, { signal });
  }
}

const notAllowed = () => emptyState({ icon: 'lock', title: 'Your role does not allow this', text: 'An administrator can give you a role with the permission “view”, which Hosts takes on everything.' });

const notFound = () => emptyState({ icon: 'search', title: 'There is no such page', action: button('Go to the overview', { href: href([]) }) });
