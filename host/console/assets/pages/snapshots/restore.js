// Restoring: one dialog asks where, and a second shows what would happen there before anything is written.

import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { checkbox, field, group, input } from '../../components/form.js';
import { badge } from '../../components/layout.js';
import { icon } from '../../components/icon.js';
import { notice } from '../../components/states.js';
import * as api from '../../lib/api.js';
import { fill, h, patch } from '../../lib/dom.js';
import { count, number, sentence } from '../../lib/format.js';
import { href, navigate } from '../../lib/router.js';
import { allowedPaths } from '../allowed.js';
import { Path } from '../files/path.js';

/** restoreButton restores paths of the open snapshot, or of the one named by from. */
export const restoreButton = (view, paths, { label = 'Restore', from = view.snapshot.snapshot, isFile, ...look }) =>
  button(label, { icon: 'restore', ...look, onclick: () => restore(view, from, paths, isFile) });

async function restore({ page, place, snapshot }, from, paths, isFile) {
  // With several directories, each lands under its last element, so there is no one place that they came from.
  const origin = snapshot.paths.length === 1 && Path.ofValue(snapshot.paths[0]);
  const target = input({ name: 'to', class: 'mono', required: true, pattern: '/.*', placeholder: '/srv/restores', title: 'An absolute path', oninput: describe });
  const overwrite = checkbox('Overwrite files that are there', { name: 'overwrite' }, 'Without this, the directory must be new or empty.');
  const elsewhere = h('.stack.nested', field(`Directory on ${place.host ?? 'the host'}`, target), overwrite);
  const outcome = h('p.muted.small');
  const choice = (value, label, hint) =>
    h('label.check', h('input', { type: 'radio', name: 'where', value, checked: value === 'elsewhere', onchange: describe }), h('span', label, hint && h('span.hint', hint)));
  const isInPlace = (form) => form.elements.where?.value === 'origin';

  function describe({ target: { form } }) {
    elsewhere.hidden = target.disabled = isInPlace(form);
    const to = isInPlace(form) ? origin : Path.ofValue(target.value.replace(/\/+$/, ''));
    fill(outcome, !to.isTop && paths.length === 1 && ['It will be at ', (paths[0].isTop ? to : to.child(paths[0])).element()]);
  }

  const what = paths.length > 1 ? count(paths.length, 'entry', 'entries') : paths[0].isTop ? 'everything' : paths[0].name.element();
  const started = await dialog({
    title: `Restore from ${from}`, action: 'Preview', text: ['This restores ', h('strong', what), '. You see what would change before anything is written.'],
    content: [
      await allowedPaths(place.host),
      origin ? group('Where to', choice('elsewhere', 'To another directory'), elsewhere, choice('origin', 'Back where it was', ['Replaces the present versions in ', origin.element()])) : elsewhere,
      !isFile && checkbox('Delete what the snapshot does not have', { name: 'delete' }, 'Only within the directories that are restored.'),
      outcome,
    ],
    submit: (form) => confirm(page, place, isInPlace(form) ? origin : Path.ofValue(target.value), {
      snapshot: from, vault: place.vault, paths: paths.filter((path) => !path.isTop),
      overwrite: isInPlace(form) || form.elements.overwrite.checked, delete: form.elements.delete?.checked,
    }),
  });
  if (started) navigate(href(['jobs', started.job], { host: place.host }));
}

// In the order of how much a person needs to see them.
const actions = {
  delete: { label: 'Delete', total: 'deleted', tone: 'bad' },
  overwrite: { label: 'Overwrite', total: 'overwritten', tone: 'warn' },
  skip: { label: 'Skip', total: 'skipped' },
  create: { label: 'Create', total: 'created', tone: 'good' },
};
const namedMax = 50;
const redrawMs = 200;

/** confirm returns the job, or false if the user steps back. A request that is refused throws before anything is shown. */
async function confirm(page, place, to, request) {
  const closed = new AbortController();
  const options = { query: { host: place.host }, body: { ...request, to } };
  const lines = api.lines('/v1/restores/preview', { ...options, signal: AbortSignal.any([page.signal, closed.signal]) });
  const preview = h('.stack.preview');
  const seen = Object.fromEntries(Object.keys(actions).map((action) => [action, { count: 0, named: [] }]));
  let state = 'counting';
  let drawn = 0;
  function draw(problem) {
    drawn = performance.now();
    patch(preview, describePreview(seen, state), problem && notice('bad', sentence(problem.message)));
  }
  async function countAll(first) {
    for (let line = first; !line.done; line = await lines.next()) {
      const kind = seen[line.value.action];
      if (++kind.count <= namedMax) kind.named.push(line.value);
      if (performance.now() - drawn > redrawMs) draw();
    }
    state = 'whole';
  }
  countAll(await lines.next()).then(() => draw(), (problem) => {
    state = 'failed';
    draw(problem);
  });
  // The id makes it safe to press the button again after an answer was lost.
  const job = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, '0')).join('');
  const started = await dialog({
    title: 'What this restore would do', text: [`From ${request.snapshot} to `, to.element()], content: preview, wide: true,
    action: 'Restore', danger: request.overwrite || request.delete,
    submit: () => api.post('/v1/restores', { ...options, body: { ...options.body, job } }),
  });
  closed.abort();
  return started ?? false;
}

function describePreview(seen, state) {
  const kinds = Object.entries(seen).map(([action, kind]) => ({ ...actions[action], ...kind }));
  const unnamed = kinds.reduce((sum, kind) => sum + kind.count - kind.named.length, 0);
  return [
    h('.preview-counts', kinds.toReversed().map((kind) => h('div', { class: kind.count > 0 && kind.tone }, h('strong', number(kind.count)), ' ', kind.total))),
    h('ul.preview-lines', { tabindex: 0, 'aria-label': 'Entries' }, kinds.flatMap((kind) => kind.named.map((line) =>
      h('li', h('span', badge(kind.label, kind)), h('span', Path.of(line).isTop ? '/' : Path.of(line).element(), line.reason && h('span.sub.message', sentence(line.reason))))))),
    h('p.muted.small', { role: 'status' },
      state === 'counting' ? [icon('spinner'), ' Still counting, so there may be more of each.']
        : state === 'failed' ? 'These are only the first.' : unnamed > 0 ? `And ${number(unnamed)} more. Nothing has been written yet.` : 'Nothing has been written yet.'),
  ];
}
