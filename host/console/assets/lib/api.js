// The client of the daemon's API. Each call takes {query, body, signal}; query.host reaches a satellite.

import { encodeQuery } from './query.js';

/** ApiError has the daemon's own words. Its status is 0 if there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The daemon is away, or on its way out. */
  get isOutage() {
    return this.status === 0 || this.status === 503;
  }
}

/** The shell listens here for 'outage', when a call gets no answer, and for 'expired', when the session is refused. */
export const connection = new EventTarget();

// The page's half of the credential. The other is a cookie that no script can read: see host/server/session.go.
export const sessionKey = {
  name: 'holdfast.session',
  get: () => localStorage.getItem(sessionKey.name),
  set: (key) => localStorage.setItem(sessionKey.name, key),
  clear: () => localStorage.removeItem(sessionKey.name),
};

let clockOffset = 0;

/** now is the time on the daemon's clock, in milliseconds, so that "2 min ago" is right in a browser whose own is wrong. */
export const now = () => Date.now() + clockOffset;

function noteClock(reply) {
  const offset = Date.parse(reply.headers.get('Date')) - Date.now();
  clockOffset = Math.abs(offset) > 5000 ? offset : 0; // the header has only whole seconds, and took time to come
}

/** path`/v1/jobs/${id}` escapes what is put into it. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

async function send(method, route, { query, body, signal } = {}) {
  const key = sessionKey.get();
  const headers = { ...(key && { 'Holdfast-Session': key }), ...(body && { 'Content-Type': 'application/json' }) };
  let reply;
  try {
    reply = await fetch(route + encodeQuery(query), { method, headers, signal, body: body && JSON.stringify(body) });
  } catch {
    signal?.throwIfAborted();
    connection.dispatchEvent(new Event('outage'));
    throw new ApiError(0, 'The daemon does not answer.');
  }
  noteClock(reply);
  if (reply.ok) return reply;
  const error = new ApiError(reply.status, await reasonOf(reply));
  if (error.isOutage) connection.dispatchEvent(new Event('outage'));
  if (reply.status === 401 && key && key === sessionKey.get()) connection.dispatchEvent(new Event('expired'));
  throw error;
}

async function reasonOf(reply) {
  const problem = await reply.json().catch(() => ({}));
  const fields = (problem.errors ?? []).map(({ location, message }) => [location?.replace(/^(body|query)\.?/, ''), message].filter(Boolean).join(': '));
  return fields.join('\n') || problem.detail || `The answer was ${reply.status} ${reply.statusText}.`;
}

const cutOff = () => new ApiError(502, 'The answer was cut off, so it is not complete.');

const json = (method) => async (route, options) => {
  const reply = await send(method, route, options);
  return reply.json().catch(() => {
    options?.signal?.throwIfAborted();
    throw cutOff();
  });
};

export const get = json('GET');
export const post = json('POST');
export const put = json('PUT');
export const remove = json('DELETE');

/** list returns the items of all pages. It is for lists that the host keeps short, such as datasets and users. */
export async function list(route, { query, signal } = {}) {
  const items = [];
  let after;
  do {
    const page = await get(route, { query: { ...query, after }, signal });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

/** lines yields the values of a stream of JSON Lines; with a body, it posts. Leaving the loop ends the request. */
export async function* lines(route, options = {}) {
  const reply = await send(options.body ? 'POST' : 'GET', route, options);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ''; ; ) {
      const { value, done } = await reader.read().catch(() => {
        options.signal?.throwIfAborted();
        throw cutOff();
      });
      if (done) return;
      const whole = (rest + value).split('\n');
      rest = whole.pop();
      for (const line of whole) yield JSON.parse(line);
    }
  } finally {
    reader.cancel().catch(() => {}); // it has failed already
  }
}

/** downloadURL is for a link that the browser follows by itself, and so streams to disk. It is good only with the cookie. */
export const downloadURL = (route, query) => route + encodeQuery({ ...query, session: sessionKey.get() });
