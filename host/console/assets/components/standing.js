// How a replica or a vault stands, in the same words on every page.

import { duration } from '../lib/format.js';
import { status } from './layout.js';

const lagText = (seconds) => (seconds >= 1 ? `${duration(1000 * Math.round(seconds))} behind`.replace('.0 ', ' ') : 'Updating');

/** behind is for a copy that is owed something, and is getting it. */
export const behind = (seconds, title) => status(lagText(seconds), { tone: 'info', icon: 'retry', title });

const replicaStates = {
  current: ['In step', 'good'],
  updating: ['Updating', 'info', 'retry'],
  copying: ['First copy', 'info', 'retry'],
  paused: ['Paused', undefined, 'pause'],
  held: ['Held by the guard', 'warn'],
  disconnected: ['Disconnected', 'warn'],
  unknown: ['Not known', 'warn'],
};

export const replicaTone = (state) => replicaStates[state]?.[1];

export function replicaStatus({ state, lag_seconds: lag, error }) {
  const [text, tone, icon] = replicaStates[state] ?? ['No report yet'];
  return state === 'updating' ? behind(lag) : status(text, { tone, icon, title: error });
}

const vaultStates = {
  current: ['Up to date', 'good'],
  waiting: ['Waiting', 'warn'],
  failed: ['Failed', 'bad'],
  absent: ['Unplugged', undefined, 'disk'],
  ejected: ['Ejected', undefined, 'disk'],
};

export function vaultStatus({ vault, state, lag_seconds: lag, overdue, error }) {
  const title = [vault, error].filter(Boolean).join(': ');
  if (overdue && state !== 'failed') return status(lag >= 1 ? lagText(lag) : 'Overdue', { tone: 'warn', title });
  if (!vaultStates[state]) return behind(lag, title);
  const [text, tone, icon] = vaultStates[state];
  return status(text, { tone, icon, title });
}
