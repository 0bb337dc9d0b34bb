import { button, whileBusy } from '../components/button.js';
import { field, input } from '../components/form.js';
import { icon } from '../components/icon.js';
import { notice } from '../components/states.js';
import { fill, h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { signIn } from '../lib/session.js';

const ways = {
  password: {
    fields: () => [
      field('User', input({ name: 'user', required: true, autocomplete: 'username', maxlength: 64 })),
      field('Password', input({ name: 'password', type: 'password', required: true, autocomplete: 'current-password' })),
    ],
    refusal: 'That user and password do not match.',
    other: 'token',
  },
  token: {
    fields: () => field('Token', input({ name: 'token', type: 'password', required: true, pattern: '\\s*hf_\\S+\\s*', title: 'A token begins with hf_' })),
    refusal: 'That token is wrong, revoked or expired.',
    other: 'password',
  },
};

/** signInForm leaves the address as it is, so that a bookmark leads to its page afterwards. */
export function signInForm({ remark, onSignedIn }) {
  const problem = h('div', { role: 'alert' }, remark && notice('info', remark));
  const submit = button('Sign in', { type: 'submit', kind: 'primary' });
  const form = h('form');

  function offer(way) {
    const change = () => {
      fill(problem);
      offer(ways[way.other]);
      form.elements[0].focus();
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      const credentials = Object.fromEntries(new FormData(form));
      whileBusy(submit, () => signIn({ ...credentials, token: credentials.token?.trim() }).then(onSignedIn))
        .catch((error) => fill(problem, notice('bad', error.status === 401 ? way.refusal : sentence(error.message))));
    };
    fill(form, problem, way.fields(), submit, button(`Use a ${way.other} instead`, { kind: 'quiet', onclick: change }));
  }

  offer(ways.password);
  document.title = 'Sign in · Holdfast';
  return h('main.sign-in',
    h('.mark', icon('anchor')),
    h('h1', 'Sign in to Holdfast'),
    h('p.muted', location.host),
    h('.card', form),
    h('p.muted', 'No user yet? On the host, run'),
    h('code.command', 'holdfast init'));
}
