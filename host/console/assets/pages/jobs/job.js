// One job: how it stands, its steps on a timeline, what it made, and all that it has said and done.

import { button } from '../../components/button.js';
import { badge, card, facts, pageHeader } from '../../components/layout.js';
import { message } from '../../components/message.js';
import { notice } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { dateTime, relative, when } from '../../lib/format.js';
import { href } from '../../lib/router.js';
import { abort, retry } from './changes.js';
import { eventsCard, messagesCard } from './log.js';
import { resultCard } from './result.js';
import { timeline } from './timeline.js';
import { canAbort, canRetry, jobStatus, jobTitle, progress, took } from './words.js';

const refreshMs = 1000;
// A job that has ended changes only if somebody retries it.
const endedRefreshMs = 15000;

export async function renderJob(page, id) {
  const { host } = page.query;
  const body = h('.page');
  let job;
  let refresh;

  const action = (label, icon, kind, apply) => button(label, { icon, kind, key: label, onclick: () => apply([job], host).then(refresh) });

  function draw() {
    page.title(jobTitle(job));
    patch(body,
      pageHeader({
        back: { label: 'Jobs', href: href(['jobs'], { host }) },
        title: h('span.job-title', jobTitle(job), jobStatus(job, badge)),
        actions: [
          canRetry(job) && action(job.status === 'waiting' ? 'Try now' : 'Retry', 'retry', 'primary', retry),
          canAbort(job) && action('Abort', 'stop', 'danger', abort),
        ],
      }),
      job.error && notice('bad', message(job.error)),
      job.reason && notice('warn', [message(job.reason), job.retry_at && h('span.sub', `The next try is ${relative(job.retry_at).replace('just now', 'due')}.`)]),
      card({ key: 'facts' }, h('.card-body.stack', facts([
        ['Job', h('span.mono', job.job)],
        ['Host', host],
        ['Submitted', when(job.created, dateTime)],
        ['By', job.caller],
        ['Ended', job.ended && when(job.ended, dateTime)],
        [job.ended ? 'Took' : 'Running for', took(job)],
      ]), progress(job))),
      resultCard(job, host),
      card({ title: 'Steps', key: 'steps' }, timeline(job)),
      messagesCard(job),
      eventsCard(job));
  }

  refresh = await page.poll(async () => {
    job = await api.get(api.path`/v1/jobs/${id}/timeline`, { query: { host }, signal: page.signal });
    draw();
  }, () => (job.ended ? endedRefreshMs : refreshMs));
  fill(page.root, body);
}
