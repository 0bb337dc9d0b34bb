import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';

/**
 * message shows what the daemon says. A command that it quotes is set apart, but is not made easier to copy than any other
 * text: the quotation could be part of a file's name.
 */
export const message = (text) =>
  h('span.message', sentence(text).split(/"(holdfast [\w@ .-]+)"/).map((part, index) => (index % 2 ? h('code', part) : part)));
