// What is said of a snapshot beside its name.

import { consistencies } from '../../components/consistency.js';
import { badge } from '../../components/layout.js';
import { h } from '../../lib/dom.js';
import { dateTime, number } from '../../lib/format.js';

export const numberOf = (snapshot) => Number(snapshot.slice(snapshot.lastIndexOf('@') + 1));

export function consistency(snapshot) {
  const { long = snapshot.consistency, title } = consistencies[snapshot.consistency] ?? {};
  return h('span.muted.nowrap', { title }, long);
}

export const marks = ({ hold, unreadable, metadata_only: metadataOnly }) => [
  hold && badge(hold.guard ? 'Held by the guard' : 'Held', {
    tone: hold.guard ? 'warn' : 'info', icon: 'lock', title: [hold.by && `By ${hold.by}`, hold.time && dateTime(hold.time)].filter(Boolean).join(', '),
  }),
  unreadable > 0 && badge(`${number(unreadable)} unreadable`, { tone: 'warn', title: 'The backup could not read these entries.' }),
  metadataOnly && badge('Names only', { title: 'It lists files, and does not have their contents.' }),
];
