import { button } from '../../components/button.js';
import { dialog } from '../../components/dialog.js';
import { field, input } from '../../components/form.js';
import { toast } from '../../components/toast.js';
import * as api from '../../lib/api.js';
import { can } from '../../lib/session.js';

/** holdButton holds a snapshot, or releases one that is held. It is nothing in a vault, or to somebody who may not. */
export function holdButton(place, { snapshot, hold }, profile, onchanged, look) {
  if (place.vault || !can(hold ? 'delete' : 'backup', profile)) return null;
  const route = api.path`/v1/snapshots/${snapshot}/hold`;
  const question = hold ? {
    title: `Release ${snapshot}?`, action: 'Release', danger: true,
    text: `${hold.reason ? `It is held because: ${hold.reason}\n` : ''}Once it is released, retention may remove it.`,
    submit: () => api.remove(route, { query: place }),
  } : {
    title: `Hold ${snapshot}`, action: 'Hold', text: 'It stays, whatever the rules of retention say, until somebody releases it.',
    content: field('Reason', input({ name: 'reason', maxlength: 1000 }), 'Optional. Whoever comes to release it sees this.'),
    submit: (form) => api.put(route, { query: place, body: { reason: form.elements.reason.value } }),
  };
  async function onclick() {
    if (!await dialog(question)) return;
    toast(`${snapshot} is ${hold ? 'released' : 'held'}.`);
    await onchanged();
  }
  return button(question.action, { icon: hold ? 'unlock' : 'lock', onclick, ...look });
}
