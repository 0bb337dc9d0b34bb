// Keeping a view current. It asks again and again rather than holding a stream open: a browser has only six connections to
// a host, for all its tabs, and a tab that is hidden should cost the daemon nothing.

import { connection } from './api.js';

// A daemon that hangs, or a network that drops everything, gives no error. The view must not pass for current meanwhile.
const patienceMs = 10000;

/**
 * poll awaits refresh() once, and then calls it every so many milliseconds until the signal ends it. It also does so at
 * once when the tab is shown or the daemon is back. It returns a function that refreshes now, for after a change.
 * every may be a function, for a pace that changes.
 * Calls never overlap, so an old answer cannot replace a newer one. report gets each later error, and null once all is well.
 */
export async function poll(refresh, { every, signal, report }) {
  await refresh();
  let timer;
  let queue = Promise.resolve();
  const schedule = () => {
    clearTimeout(timer);
    timer = setTimeout(wake, typeof every === 'function' ? every() : every);
  };
  const again = () => (queue = queue.then(async () => {
    if (signal.aborted) return;
    const impatience = setTimeout(() => signal.aborted || report(new Error('the daemon is slow to answer.')), patienceMs);
    const error = await refresh().then(() => null, (failure) => failure);
    clearTimeout(impatience);
    if (!signal.aborted) report(error);
    schedule();
  }));
  const wake = () => document.hidden || again();
  document.addEventListener('visibilitychange', wake, { signal });
  connection.addEventListener('back', wake, { signal });
  schedule();
  return again;
}
