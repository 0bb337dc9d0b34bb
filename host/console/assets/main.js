// The console begins here: it shows the form to sign in, or the frame with the page that the address names.

import { toasts } from './components/toast.js';
import { errorState } from './components/states.js';
import { connection, sessionKey } from './lib/api.js';
import { fill } from './lib/dom.js';
import { onNavigate } from './lib/router.js';
import { loadSession } from './lib/session.js';
import { frame } from './shell/frame.js';
import { watchOutages } from './shell/outage.js';
import { signInForm } from './shell/signin.js';
import { applyTheme } from './shell/theme.js';

let lifetime = new AbortController();

/** start drops all that is on the screen, so that nothing of one user's is left for the next. */
async function start(remark) {
  lifetime.abort();
  const { signal } = (lifetime = new AbortController());
  onNavigate(() => {});
  fill(toasts);
  if (!sessionKey.get()) {
    fill(document.body, signInForm({ remark, onSignedIn: () => start() }));
    document.querySelector('input').focus();
    return;
  }
  try {
    await loadSession();
    if (!signal.aborted) fill(document.body, frame({ signal, onSignedOut: () => start() }), toasts);
  } catch (error) {
    if (signal.aborted) return;
    fill(document.body, errorState(error, () => start()));
    connection.addEventListener('back', () => start(), { signal });
  }
}

connection.addEventListener('expired', () => {
  sessionKey.clear();
  start('Your session has ended. Sign in to go on where you were.');
});

// Another tab has signed in or out.
addEventListener('storage', (event) => [sessionKey.name, null].includes(event.key) && start());

applyTheme();
watchOutages();
start();
