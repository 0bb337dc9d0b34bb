// Numbers, sizes and times as people read them. Sizes are binary, as the command prints them.

import { now } from './api.js';
import { h } from './dom.js';

const numbers = new Intl.NumberFormat('en');

export const number = (value) => numbers.format(value);

/** count(2, 'file') is '2 files'. */
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

export function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (; size >= 1023.5 && unit < units.length - 1; unit++) size /= 1024;
  return `${size.toFixed(unit > 0 && size < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** duration takes milliseconds, and gives at most two units. */
export function duration(ms) {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const pair = (size, name, smaller, smallerName) => {
    const rest = Math.floor((seconds % size) / smaller);
    return `${Math.floor(seconds / size)} ${name}${rest ? ` ${rest} ${smallerName}` : ''}`;
  };
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return pair(60, 'min', 1, 's');
  return seconds < 86400 ? pair(3600, 'h', 60, 'min') : pair(86400, 'd', 3600, 'h');
}

/** relative is '5 min ago' or 'in 2 h'. */
export function relative(time) {
  const seconds = (new Date(time) - now()) / 1000;
  const size = Math.abs(seconds);
  if (size < 60) return seconds > 1 ? 'in under a minute' : 'just now';
  const text = size < 3570 ? `${Math.round(size / 60)} min` : size < 47.5 * 3600 ? `${Math.round(size / 3600)} h` : `${number(Math.round(size / 86400))} days`;
  return seconds > 0 ? `in ${text}` : `${text} ago`;
}

// A file's year can be beyond what Date holds. Such a time is shown as the daemon wrote it.
function formatter(options) {
  const format = new Intl.DateTimeFormat('en-GB', options);
  return (time) => (Number.isNaN(+new Date(time)) ? String(time) : format.format(new Date(time)));
}

export const date = formatter({ dateStyle: 'medium' });
export const dateTime = formatter({ dateStyle: 'medium', timeStyle: 'short' });
export const clock = formatter({ timeStyle: 'medium' });
const fullTime = formatter({ dateStyle: 'full', timeStyle: 'long' });

/** when is an element that shows a time briefly, and in full under the pointer. */
export const when = (time, format = relative) => h('time', { datetime: time, title: fullTime(time) }, format(time));

/** printable spells out what would be invisible, or would reorder the text around it, such as U+202E in a file's name. */
export const printable = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
  const code = character.codePointAt(0).toString(16);
  return { '\n': '\\n', '\t': '\\t', '\r': '\\r' }[character] ?? (code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`);
});

/** pathText shows what the API calls Bytes: a string or, if it is not UTF-8, {base64}. */
export const pathText = (value) =>
  printable(typeof value === 'string' ? value : atob(value.base64).replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`));

/** sentence begins one of the daemon's messages with a capital. */
export const sentence = (text) => text.replace(/^[a-z]+(?=[ :,]|$)/, (word) => word[0].toUpperCase() + word.slice(1));
