// The controls of forms. A form's values are read by name: form.elements.NAME.value.

import { h } from '../lib/dom.js';

/** field puts a label above a control, and a hint below it. */
export const field = (label, control, hint) => h('label.field', h('span.field-label', label), control, hint && h('span.hint', hint));

export const input = (attributes) => h('input', { type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

export const textarea = (attributes) => h('textarea.mono', { rows: 3, autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** select takes options that are each a value, or [value, label]. */
export const select = (options, attributes = {}) =>
  h('select', attributes, options.map((option) => (Array.isArray(option) ? option : [option, option])).map(([value, label]) => h('option', { value }, label)));

export const checkbox = (label, attributes, hint) =>
  h('label.check', h('input', { type: 'checkbox', ...attributes }), h('span', label, hint && h('span.hint', hint)));

/** group is a labelled set of controls. */
export const group = (label, ...controls) => h('fieldset', h('legend.field-label', label), controls);

/** checkedValues returns the values of the ticked boxes that have a name. */
export const checkedValues = (form, name) => new FormData(form).getAll(name);
