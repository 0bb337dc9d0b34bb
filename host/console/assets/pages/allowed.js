// Where a host lets the console read and write, told before a form is filled in rather than after.

import { notice } from '../components/states.js';
import * as api from '../lib/api.js';
import { h } from '../lib/dom.js';
import { printable } from '../lib/format.js';
import { can } from '../lib/session.js';

// The host's own keys come first, in order, and this is among the first of those.
const keysRead = 20;

/** allowedPaths returns a note for a form. A role on some profiles cannot read the list. */
export async function allowedPaths(host) {
  const settings = can('view') && await api.get('/v1/config/settings', { query: { host, limit: keysRead } });
  const paths = settings ? settings.items.find(({ key }) => key === 'agent.allowed_paths')?.value ?? [] : undefined;
  if (paths?.length !== 0) return h('span.muted.small.message', `The console may use only directories in ${paths?.map(printable).join(', ') ?? 'the host’s agent.allowed_paths'}.`);
  return notice('warn', 'This host lets the console use no directory yet. Add “agent: {allowed_paths: [/srv/restores]}” to its configuration file, with your own paths, and press “Reload the file” in Settings.');
}
