// While the daemon is away the page keeps what it has, says that it is old, and goes on by itself afterwards.

import { icon } from '../components/icon.js';
import { connection, now } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { clock } from '../lib/format.js';

const pauseMinMs = 500;
const pauseMaxMs = 5000;

export const outageBanner = h('.outage', { role: 'alert' });

/** currentPage returns the console's page as the daemon serves it now, or nothing if the daemon is still away. */
async function currentPage() {
  try {
    const reply = await fetch('/console/', { cache: 'no-store', signal: AbortSignal.timeout(pauseMaxMs) });
    return reply.ok ? await reply.text() : '';
  } catch {
    return '';
  }
}

async function awaitDaemon() {
  fill(outageBanner, icon('spinner'), h('p', h('strong', 'The daemon does not answer. '), `What you see is from before ${clock(now())}. Reconnecting…`));
  document.documentElement.classList.add('away');
  let page = '';
  for (let pause = pauseMinMs; !page; pause = Math.min(1.5 * pause, pauseMaxMs)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    page = await currentPage();
  }
  fill(outageBanner);
  document.documentElement.classList.remove('away');
  // This file's address has the console's version in it. After an upgrade the page names another.
  if (page.includes(new URL(import.meta.url).pathname)) connection.dispatchEvent(new Event('back'));
  else location.reload();
}

export function watchOutages() {
  connection.addEventListener('outage', () => outageBanner.hasChildNodes() || awaitDaemon());
}
