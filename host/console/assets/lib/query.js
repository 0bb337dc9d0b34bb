// Queries, for the API and for the console's own addresses. URLSearchParams would lose a file name that is not UTF-8.

/** encodeQuery returns '?a=1&b=2', or ''. An empty value is left out, an array is joined by commas, and a Uint8Array is exact. */
export function encodeQuery(query = {}) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== undefined && value !== null && value !== false && value.length !== 0)
    .map(([name, value]) => `${name}=${value instanceof Uint8Array ? encodeBytes(value) : encodeURIComponent(value)}`);
  return pairs.length ? `?${pairs.join('&')}` : '';
}

const encodeBytes = (bytes) =>
  Array.from(bytes, (byte) => (byte < 0x80 ? encodeURIComponent(String.fromCharCode(byte)) : `%${byte.toString(16).toUpperCase()}`)).join('');

/** queryBytes returns the exact bytes of one parameter of a query, which are none if it is absent. */
export function queryBytes(search, name) {
  const pair = search.slice(1).split('&').find((each) => each.startsWith(`${name}=`)) ?? '';
  const text = pair.slice(name.length + 1).replaceAll('+', ' ').replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}
