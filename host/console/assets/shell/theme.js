// Light, dark, or as the system has it. The colours are in styles/tokens.css.

import { button } from '../components/button.js';
import { h, patch } from '../lib/dom.js';

const storageName = 'holdfast.theme';
const themes = {
  system: { icon: 'screen', next: 'light' },
  light: { icon: 'sun', next: 'dark' },
  dark: { icon: 'moon', next: 'system' },
};

const chosen = () => Object.keys(themes).find((name) => name === localStorage.getItem(storageName)) ?? 'system';

export function applyTheme() {
  document.documentElement.dataset.theme = chosen();
}

export function themeButton() {
  const holder = h('span');
  const draw = () => patch(holder, button(`Theme: ${chosen()}`, { icon: themes[chosen()].icon, iconOnly: true, kind: 'quiet', onclick: change }));
  function change() {
    localStorage.setItem(storageName, themes[chosen()].next);
    applyTheme();
    draw();
  }
  return draw();
}
