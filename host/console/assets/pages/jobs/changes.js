// Retrying and aborting: some jobs by their ids, or all that pass a filter.

import { dialog } from '../../components/dialog.js';
import { meter } from '../../components/layout.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { h, patch } from '../../lib/dom.js';
import { count, number } from '../../lib/format.js';

// The most jobs that one request may name.
const batchSize = 1000;
const refusalsShownMax = 3;

const warning = 'A job that has begun is stopped, and what it holds is released. An aborted job can be retried.';

const send = (action, jobs, host) => api.post(`/v1/jobs/${action}`, { body: { jobs: jobs.map(({ job }) => job) }, query: { host } });

function report(done, accepted, refusals) {
  const text = `${count(accepted, 'job')} ${done}.`;
  if (!refusals.length) return toast(text);
  return toast([`${text} ${number(refusals.length)} refused:`, ...refusals.slice(0, refusalsShownMax)].join('\n'), { tone: 'warn' });
}

const refusalsOf = (outcome) => outcome.refused?.split('\n') ?? [];

/** retry and abort resolve to true unless the user has thought better of it. */
export async function retry(jobs, host) {
  const outcome = await send('retry', jobs, host);
  report('queued again', outcome.jobs.length, refusalsOf(outcome));
  return true;
}

export const abort = (jobs, host) => dialog({
  title: jobs.length === 1 ? 'Abort this job?' : `Abort ${number(jobs.length)} jobs?`,
  text: warning,
  action: 'Abort',
  danger: true,
  async submit() {
    const outcome = await send('abort', jobs, host);
    report('aborted', outcome.jobs.length, refusalsOf(outcome));
  },
});

/**
 * abortAll goes from the newest job to the oldest. So none is started merely because the one ahead of it was aborted, and
 * none that is submitted meanwhile is touched. Closing the dialog stops it after the batch that is under way.
 */
export async function abortAll({ filter, total, description }) {
  const shown = h('.job-progress', { role: 'status' });
  let isOpen = true;
  async function submit() {
    let [accepted, refusals, after] = [0, [], undefined];
    do {
      patch(shown, meter(accepted / total, 'Aborted'), h('span.sub', `${number(accepted)} of ${number(total)} aborted`));
      const page = await api.get('/v1/board', { query: { ...filter, after, limit: batchSize } });
      const jobs = page.items.filter((job) => job.may_change);
      const outcome = jobs.length ? await send('abort', jobs, filter.host) : { jobs: [] };
      accepted += outcome.jobs.length;
      refusals.push(...refusalsOf(outcome));
      after = page.next;
    } while (after && isOpen);
    report('aborted', accepted, refusals);
  }
  await dialog({ title: `Abort ${count(total, 'job')}?`, text: `${description} ${warning}`, content: shown, action: 'Abort all', danger: true, submit });
  isOpen = false;
}
