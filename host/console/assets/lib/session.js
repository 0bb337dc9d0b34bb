// Who is signed in, and what they may do. The daemon decides; the console only avoids offering what it would refuse.

import * as api from './api.js';

/** session.user is the answer of /v1/me, and session.host that of /v1/host. */
export const session = { user: null, host: null };

export async function loadSession() {
  [session.user, session.host] = await Promise.all([api.get('/v1/me'), api.get('/v1/host')]);
}

/** signIn takes {user, password} or {token}. */
export async function signIn(credentials) {
  const { key } = await api.post('/v1/session', { body: credentials });
  api.sessionKey.set(key);
}

export async function signOut() {
  try {
    await api.remove('/v1/session');
  } finally {
    api.sessionKey.clear(); // without its key the cookie is nothing, even if the daemon could not be told
  }
}

const rolesWith = (permission) => session.user.roles.filter((role) => role.permissions.includes(permission));

/** can says whether the user has a permission on a dataset's profile or, without one, on the whole host. */
export const can = (permission, profile = '*') => rolesWith(permission).some(({ profiles }) => profiles.includes('*') || profiles.includes(profile));

export const canSomewhere = (permission) => rolesWith(permission).length > 0;
