// Jobs: /jobs is the live queue, and /jobs/ID one job.

import { renderJob } from './job.js';
import { renderQueue } from './queue.js';

export const render = (page) => (page.parts.length ? renderJob(page, page.parts[0]) : renderQueue(page));
