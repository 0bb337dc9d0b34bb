// Building and updating the page. A string only ever becomes a text node or an attribute's value, so a file's name or a
// job's message cannot become markup. The content security policy refuses innerHTML and its like outright.

const svgNamespace = 'http://www.w3.org/2000/svg';

// These are state rather than markup, so they are set on the element, as handlers are.
const properties = new Set(['value', 'checked', 'indeterminate']);
const assigned = new WeakMap();

/**
 * h('a.button', {href, onclick}, 'Open') makes an element. The attributes are optional.
 * An attribute or child that is null, undefined or false is left out, and arrays of children are flattened.
 * `style` is an object, such as {width: '40%', '--depth': 2}. `key` tells patch() one item of a list from another.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag || 'div'), classes, rest);
}

/** svg is h for the elements of a drawing. */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS(svgNamespace, tag), classes, rest);
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const nodes = (children) => children.flat(Infinity).filter((child) => isPresent(child) && child !== '');

function build(element, classes, rest) {
  const { class: extra, style = {}, key, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  element.append(...nodes(rest)); // first, since a select takes its value from its options
  const own = {};
  for (const [name, value] of Object.entries({ ...attributes, class: [...classes, extra].filter(Boolean).join(' ') || null, 'data-key': key })) {
    if (name.startsWith('on') || properties.has(name)) own[name] = value ?? null;
    else if (name.startsWith('aria-') && typeof value === 'boolean') element.setAttribute(name, value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? '' : value);
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  assigned.set(element, own);
  return Object.assign(element, own);
}

/** fill replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/**
 * patch is fill for a view that is drawn again and again. It changes only what differs, so that focus, selected text and
 * scrolling survive. The old elements stay and get the new handlers, so a handler finds its element in event.currentTarget.
 */
export function patch(element, ...children) {
  const wanted = nodes(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...element.childNodes]) {
    if (keyOf(child) === undefined) continue;
    if (keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  wanted.forEach((next, index) => {
    const here = element.childNodes[index] ?? null;
    const old = keyOf(next) === undefined ? here : keyed.get(keyOf(next));
    keyed.delete(keyOf(next));
    const kept = old?.nodeName === next.nodeName && keyOf(old) === keyOf(next) ? update(old, next) : next;
    if (kept !== here) element.insertBefore(kept, here);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
  return element;
}

const keyOf = (node) => node.dataset?.key;

// The user sets these, by opening a <details> or pressing a button, and a redraw leaves them alone.
const usersOwn = new Set(['open', 'aria-busy']);

function update(old, next) {
  if (old === next) return old;
  if (old instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (usersOwn.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === 'style') old.style.cssText = next.style.cssText; // the policy refuses the attribute
    else old.setAttribute(name, value);
  }
  patch(old, [...next.childNodes]);
  for (const name of Object.keys(assigned.get(old) ?? {})) if (name.startsWith('on')) old[name] = null;
  assigned.set(old, assigned.get(next));
  return Object.assign(old, assigned.get(next));
}
