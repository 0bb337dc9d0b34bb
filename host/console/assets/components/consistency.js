// What held a snapshot's files still, in the same words on every page.

import { badge } from './layout.js';

export const consistencies = {
  application: { label: 'Application', long: 'Application-consistent', tone: 'good', title: 'Every plug-in held its application for the whole window.' },
  crash: { label: 'Crash', long: 'Crash-consistent', tone: 'info', title: 'Read from a frozen view: the files are as a power cut would leave them.' },
  none: { label: 'Read live', long: 'Read live', title: 'Read from the live directory, so files may be from different moments.' },
};

export const consistencyBadge = (name) => consistencies[name] && badge(consistencies[name].label, consistencies[name]);
