// The console's addresses: /console/PAGE/PART...?QUERY. All that a view shows is in its address, so any can be bookmarked.

import { encodeQuery, queryBytes } from './query.js';

const base = '/console/';

/** href(['jobs', id], {host}) returns an address. An ordinary link to it is followed without loading the page again. */
export const href = (parts, query) => base + parts.map((part) => encodeURIComponent(part).replaceAll('%40', '@')).join('/') + encodeQuery(query);

function decodePart(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // mistyped; the page says that there is no such thing
  }
}

/** currentRoute returns the page's name, the parts after it, and the query as text and, by bytes(name), exactly. */
export function currentRoute() {
  const { pathname, search } = location;
  const [name = '', ...parts] = pathname.slice(base.length).split('/').filter(Boolean).map(decodePart);
  return { name, parts, query: Object.fromEntries(new URLSearchParams(search)), bytes: (key) => queryBytes(search, key) };
}

let show = () => {};

/** navigate shows the view at an address. */
export function navigate(address, { replace = false } = {}) {
  history[replace || address === location.pathname + location.search ? 'replaceState' : 'pushState'](null, '', address);
  show();
}

/** remember changes the address and draws nothing, for a view that has changed itself, as when a filter is typed. */
export const remember = (address) => history.replaceState(null, '', address);

/** onNavigate names the function that draws the current route. */
export function onNavigate(draw) {
  show = draw;
}

addEventListener('popstate', () => show());

addEventListener('click', (event) => {
  const address = event.target.closest('a')?.getAttribute('href');
  if (!address?.startsWith(base) || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(address);
});
