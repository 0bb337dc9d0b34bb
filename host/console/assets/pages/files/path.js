// Paths within a dataset. A file's name is bytes, and need not be text, so a Path keeps the bytes for links and requests,
// and spells out on the screen whatever could not be seen or would change how the rest reads.

import { h } from '../../lib/dom.js';
import { printable } from '../../lib/format.js';

const tail = '[\\x80-\\xbf]';
const character = `[\\0-\\x7f]|[\\xc2-\\xdf]${tail}|(?:\\xe0[\\xa0-\\xbf]|[\\xe1-\\xec\\xee\\xef]${tail}|\\xed[\\x80-\\x9f])${tail}` +
  `|(?:\\xf0[\\x90-\\xbf]|[\\xf1-\\xf3]${tail}|\\xf4[\\x80-\\x8f])${tail}{2}`;
const runOrStrayByte = new RegExp(`((?:${character})+)|[^]`, 'g');

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
const toBytes = (raw) => Uint8Array.from(raw, (each) => each.charCodeAt(0));
const toRaw = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join('');

export class Path {
  /** raw has a character for each byte. The top of a dataset is ''. */
  constructor(raw = '') {
    this.raw = raw === '.' ? '' : raw;
  }

  static ofBytes = (bytes) => new Path(toRaw(bytes));

  /** ofValue reads what the API calls Bytes: a string, or {base64}. */
  static ofValue = (value) => (typeof value === 'string' ? Path.ofBytes(new TextEncoder().encode(value)) : new Path(atob(value.base64)));

  /** of reads a field of a reply, which has its bytes beside it if they are not UTF-8. */
  static of = (item, key = 'path') => Path.ofValue(item[`${key}_base64`] ? { base64: item[`${key}_base64`] } : item[key] ?? '');

  get isTop() {
    return this.raw === '';
  }

  get name() {
    return new Path(this.raw.slice(this.raw.lastIndexOf('/') + 1));
  }

  get parent() {
    return new Path(this.raw.slice(0, Math.max(0, this.raw.lastIndexOf('/'))));
  }

  /** bytes is for a query. */
  get bytes() {
    return toBytes(this.raw);
  }

  /** text is for where there can be no elements, such as a title. */
  get text() {
    return this.pieces().map(({ text }) => text).join('');
  }

  child(name) {
    return new Path(this.isTop ? name.raw : `${this.raw}/${name.raw}`);
  }

  /** toJSON is for a body. */
  toJSON() {
    return { base64: btoa(this.raw) };
  }

  /** element marks what it spells out, so that a line break can be told from a backslash and an n. */
  element() {
    return h('bdi.name', { dir: 'ltr' }, this.pieces().map(({ text, spelled }) => (spelled ? h('span.spelled', text) : text)));
  }

  pieces() {
    const pieces = [];
    const add = (text, spelled) => {
      if (!spelled && pieces.at(-1)?.spelled === false) pieces.at(-1).text += text;
      else pieces.push({ text, spelled });
    };
    for (const [whole, run] of this.raw.matchAll(runOrStrayByte)) {
      if (!run) add(`\\x${whole.charCodeAt(0).toString(16)}`, true);
      else for (const each of decoder.decode(toBytes(run))) add(printable(each), printable(each) !== each);
    }
    return pieces;
  }
}
