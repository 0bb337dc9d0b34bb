// The icons: strokes on a grid of 24, in the colour of the text around them.

import { svg } from '../lib/dom.js';

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, w, h, r = 2) =>
  `M${x + r} ${y}h${w - 2 * r}q${r} 0 ${r} ${r}v${h - 2 * r}q0 ${r} ${-r} ${r}h${2 * r - w}q${-r} 0 ${-r} ${-r}v${2 * r - h}q0 ${-r} ${r} ${-r}z`;
const ring = circle(12, 12, 9);
const shield = 'M12 3l7.5 2.8v5.7c0 4.6-3 7.9-7.5 9.5-4.5-1.6-7.5-4.9-7.5-9.5V5.8z';
const sheet = 'M13.5 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8.5zM13.5 3v5.5H19';

const drawings = {
  anchor: `${circle(12, 5, 2.2)}M12 7.2V21M8 11h8M4 14c.6 4.3 3.8 7 8 7s7.4-2.7 8-7`,
  shield: `${shield}M8.8 12l2.3 2.3 4.2-4.5`,
  'shield-alert': `${shield}M12 8v4.5M12 15.8v.1`,
  layers: 'M12 3.5l9 4.7-9 4.7-9-4.7zM3 12.2l9 4.7 9-4.7M3 16.2l9 4.7 9-4.7',
  search: `${circle(10.5, 10.5, 6.5)}M15.4 15.4L20.5 20.5`,
  activity: 'M3 12h4l2.5-7 5 14 2.5-7h4',
  server: `${box(3.5, 4, 17, 7)}${box(3.5, 13, 17, 7)}M7.5 7.5h.1M7.5 16.5h.1`,
  sliders: `M4 7h8M17 7h3M4 17h3M12 17h8${circle(14.5, 7, 2.5)}${circle(9.5, 17, 2.5)}`,
  check: 'M5 12.5l4.5 4.5L19 7.5',
  ok: `${ring}M8.3 12.3l2.6 2.6 4.8-5.3`,
  info: `${ring}M12 11v5.5M12 7.8v.1`,
  warning: 'M10.3 4.5L2.9 17.5a2 2 0 0 0 1.7 3h14.8a2 2 0 0 0 1.7-3L13.7 4.5a2 2 0 0 0-3.4 0zM12 9.5v4.3M12 17v.1',
  error: `${ring}M9 9l6 6M15 9l-6 6`,
  clock: `${ring}M12 7v5.2l3.3 2`,
  stop: `${ring}M5.7 5.7l12.6 12.6`,
  spinner: 'M21 12a9 9 0 1 1-9-9',
  close: 'M6 6l12 12M18 6L6 18',
  plus: 'M12 5v14M5 12h14',
  minus: 'M5 12h14',
  play: 'M7.5 5v14l11-7z',
  pause: `${ring}M10 9v6M14 9v6`,
  retry: 'M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 3.5v5h-5',
  restore: 'M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H10',
  history: 'M4 12a8 8 0 1 0 2.6-5.9L4 8.5M4 3.5v5h5M12 8v4.3l3 1.7',
  compare: 'M4 8h14M14.5 4.5L18 8l-3.5 3.5M20 16H6M9.5 12.5L6 16l3.5 3.5',
  download: 'M12 4v11M7.5 10.5L12 15l4.5-4.5M4.5 19.5h15',
  edit: 'M4 20l1-4.5L16 4.5a2 2 0 0 1 3 0l.5.5a2 2 0 0 1 0 3L8.5 19zM14 6.5l3.5 3.5',
  trash: 'M4.5 7h15M9.5 7V4.5h5V7M6.5 7l.8 12.5h9.4L17.5 7M10.3 11v5M13.7 11v5',
  copy: `${box(9, 9, 11, 11)}M5.5 15H5a1 1 0 0 1-1-1V6a2 2 0 0 1 2-2h8a1 1 0 0 1 1 1v.5`,
  lock: `${box(5, 10.5, 14, 10)}M8 10.5V7.5a4 4 0 0 1 8 0v3`,
  unlock: `${box(5, 10.5, 14, 10)}M8 10.5V7.5a4 4 0 0 1 7.7-1.5`,
  key: `${circle(8, 16, 4)}M11 13l9-9M16.5 7.5l3 3`,
  user: `${circle(12, 8, 3.8)}M4.5 20.5c.8-3.8 3.6-5.7 7.5-5.7s6.7 1.9 7.5 5.7`,
  folder: 'M3 7a2 2 0 0 1 2-2h4l2.3 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z',
  file: sheet,
  link: 'M10 14a4 4 0 0 0 5.7 0l3.3-3.3A4 4 0 0 0 13.3 5L12 6.3M14 10a4 4 0 0 0-5.7 0L5 13.3A4 4 0 0 0 10.7 19l1.3-1.3',
  treemap: `${box(3.5, 4, 17, 16)}M12 4v16M12 12.5h8.5M16.5 12.5V20`,
  vault: `${box(3, 4, 18, 5, 1)}M5 9v9a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9M10 13h4`,
  disk: 'M4.5 6c0-1.7 3.4-3 7.5-3s7.5 1.3 7.5 3-3.4 3-7.5 3-7.5-1.3-7.5-3v12c0 1.7 3.4 3 7.5 3s7.5-1.3 7.5-3V6M4.5 12c0 1.7 3.4 3 7.5 3s7.5-1.3 7.5-3',
  calendar: `${box(4, 5, 16, 15)}M4 10h16M8.5 3v4M15.5 3v4`,
  left: 'M14.5 6l-6 6 6 6',
  right: 'M9.5 6l6 6-6 6',
  up: 'M6 14.5l6-6 6 6',
  arrow: 'M4.5 12h15M14 6.5l5.5 5.5-5.5 5.5',
  sun: `${circle(12, 12, 3.8)}M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.6 5.6l1.1 1.1M17.3 17.3l1.1 1.1M5.6 18.4l1.1-1.1M17.3 6.7l1.1-1.1`,
  moon: 'M20 14.3A8.3 8.3 0 0 1 9.7 4 8.3 8.3 0 1 0 20 14.3z',
  screen: `${box(3, 4.5, 18, 12)}M8.5 20h7M12 16.5V20`,
  keyboard: `${box(2.5, 6, 19, 12)}M7 10h.1M10.3 10h.1M13.6 10h.1M17 10h.1M8 14h8`,
  leave: 'M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M9.5 12H20M16 8l4 4-4 4',
};

/** icon draws one of the above, or a path of the caller's own. It is decoration: the text beside it has the meaning. */
export const icon = (name) =>
  svg('svg.icon', { class: name === 'spinner' && 'spinning', viewBox: '0 0 24 24', 'aria-hidden': true }, svg('path', { d: drawings[name] ?? name }));
