// What is said of a snapshot beside its name.

import { badge } from '../../components/layout.js';
import { h } from '../../lib/dom.js';
import { dateTime, number } from '../../lib/format.js';

export const numberOf = (snapshot) => Number(snapshot.slice(snapshot.lastIndexOf('@') + 1));

const consistencies = {
  application: ['Application-consistent', 'Every plug-in held its application while the view was taken.'],
  crash: ['Crash-consistent', 'It was read from a frozen view, so it is as after a power cut.'],
  none: ['Read live', 'It was read from the live directory, so files may have changed meanwhile.'],
};

export function consistency(snapshot) {
  const [label, title] = consistencies[snapshot.consistency] ?? [snapshot.consistency];
  return h('span.muted.nowrap', { title }, label);
}

export const marks = ({ hold, unreadable, metadata_only: metadataOnly }) => [
  hold && badge(hold.guard ? 'Held by the guard' : 'Held', {
    tone: hold.guard ? 'warn' : 'info', icon: 'lock', title: [hold.by && `By ${hold.by}`, hold.time && dateTime(hold.time)].filter(Boolean).join(', '),
  }),
  unreadable > 0 && badge(`${number(unreadable)} unreadable`, { tone: 'warn', title: 'The backup could not read these entries.' }),
  metadataOnly && badge('Names only', { title: 'It lists files, and does not have their contents.' }),
];
