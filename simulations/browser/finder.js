// Runs in the page, and finds things as a user does: by their visible text or their label.

const squeeze = (text) => text.replace(/\s+/g, ' ').trim();

const textOf = (selector) => [...document.querySelectorAll(selector)].map((element) => element.innerText ?? element.textContent).join('\n');

const shows = (text) => squeeze(document.body.innerText).includes(squeeze(text));

function labelsOf(element) {
  const texts = [element, ...(element.labels ?? [])].map((each) => (each.innerText ?? each.textContent).trim());
  // The first line is enough: a hint or a count may follow.
  return [element.getAttribute('aria-label') ?? '', ...texts, ...texts.map((text) => text.split('\n')[0])].map(squeeze);
}

// The page comes before the navigation, which may have the same words.
function control(label, row, selector = 'a, button, input, select, textarea, summary, [role=button]') {
  const dialog = [...document.querySelectorAll('dialog[open]')].at(-1);
  let scopes = dialog ? [dialog] : [document.querySelector('main'), document.body].filter(Boolean);
  if (row) scopes = [...scopes[0].querySelectorAll('tr, li')].filter((each) => squeeze(each.innerText).includes(row));
  return scopes.flatMap((scope) => [...scope.querySelectorAll(selector)])
    .find((element) => element.checkVisibility() && !element.disabled && labelsOf(element).includes(squeeze(label)));
}

// aim is false while something else is in the way, or the control is still busy with its last click and would ignore this one.
function aim(label, row) {
  const element = control(label, row);
  if (!element || element.hasAttribute('aria-busy')) return false;
  element.scrollIntoView({ block: 'center', inline: 'center' });
  const box = element.getClientRects()[0];
  const at = [box.x + box.width / 2, box.y + box.height / 2];
  if (!element.contains(document.elementFromPoint(...at))) return false;
  // A live view may move before the mouse gets there. Such a click must do nothing, and is made again.
  window.aimed?.guard.abort();
  const aimed = (window.aimed = { at, missed: true, guard: new AbortController() });
  addEventListener('click', (event) => {
    aimed.missed = !element.contains(event.target);
    if (!aimed.missed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, { capture: true, once: true, signal: aimed.guard.signal });
  return true;
}

function enter(label, value) {
  const element = control(label, '', 'input, select, textarea');
  const wanted = element?.options ? [...element.options].find((option) => [option.value, option.text].includes(value))?.value : value;
  if (!element || wanted === undefined) return false;
  element.focus();
  element.value = wanted;
  for (const type of ['input', 'change']) element.dispatchEvent(new Event(type, { bubbles: true }));
  return true;
}

function go(address) {
  history.pushState(null, '', address);
  return dispatchEvent(new PopStateEvent('popstate'));
}
