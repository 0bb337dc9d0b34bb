// The page of snapshots: /snapshots lists a dataset's, and /snapshots/NAME@N[/changes|/history] looks into one.

import { renderList } from './list.js';
import { renderSnapshot } from './snapshot.js';

export const render = (page) => (page.parts.length ? renderSnapshot(page) : renderList(page));
