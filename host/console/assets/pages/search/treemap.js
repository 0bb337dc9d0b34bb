// A directory as nested boxes whose areas are their sizes. A click, a tap or Enter opens one; arrow keys move among them.

import { fill, h } from '../../lib/dom.js';
import { bytes, count } from '../../lib/format.js';
import { isDirectory, typeIcon } from '../files/parts.js';
import { Path } from '../files/path.js';
import { squarify } from './squarify.js';

// In pixels.
const gap = 2;
const headingHeight = 22;
const areaMin = 60;

/** The largest dozen are told apart by colour. With hundreds in turn, the map would be confetti. */
export const colourOf = (index) => `var(--series-${index < 12 ? (index % 6) + 1 : 1})`;

export function percent(part, whole) {
  const share = (100 * part) / whole;
  return share > 0 && share < 0.1 ? '<0.1%' : `${(share || 0).toFixed(share < 9.95 ? 1 : 0)}%`;
}

/** contentsOf returns a directory's tiles with their paths. Those too small to see in an area join the rest. */
function contentsOf(directory, area) {
  const shown = (directory.tiles ?? []).filter((tile) => (tile.bytes / directory.bytes) * area >= areaMin);
  const rest = (key) => shown.reduce((left, tile) => left - tile[key], directory[key]);
  const tiles = shown.map((tile) => ({ ...tile, path: directory.path.child(Path.of(tile, 'name')) }));
  return rest('bytes') > 0 ? [...tiles, { type: 'rest', path: directory.path, bytes: rest('bytes'), files: rest('files'), isAll: !shown.length }] : tiles;
}

const nameOf = (tile) => (tile.type === 'rest' ? count(tile.files, tile.isAll ? 'small file' : 'other file') : tile.path.name.element());

/**
 * treemap returns an element with show(top, path). linkTo(tile) is where a tile leads; onup() is called to leave the directory.
 * Whoever shows another directory in the same element gets the zoom from one to the other.
 */
export function treemap({ linkTo, onup, signal }) {
  const area = h('.treemap', { role: 'group', 'aria-label': 'Map of the space', onkeydown, onpointerover: point, onpointerleave: () => describe() });
  const caption = h('.treemap-caption');
  const tileOf = new WeakMap();
  let top;

  function point({ target }) {
    describe(tileOf.get(target.closest('.tile')));
  }

  function describe(tile) {
    if (!tile) return fill(caption, h('span.muted', 'Each area is a size. Choose a directory to zoom in.'), h('span.keys.faint', 'Arrow keys move · Enter opens · Backspace goes up'));
    const files = isDirectory(tile) ? ` · ${count(tile.files, 'file')}` : '';
    return fill(caption,
      h('.entry', typeIcon(tile), h('.truncate', tile.type === 'rest' ? [nameOf(tile), !tile.path.isTop && [' in ', tile.path.element()]] : tile.path.element())),
      h('span.muted.nowrap', `${bytes(tile.bytes)} · ${percent(tile.bytes, top.bytes)}${files}`));
  }

  function layOut(directory, box, depth) {
    const tiles = contentsOf(directory, box.width * box.height);
    return squarify(tiles.map((tile) => tile.bytes), box).map((placed, index) => drawTile(tiles[index], placed, depth, index));
  }

  function drawTile(tile, { x, y, width, height }, depth, index) {
    const style = { left: `${x}px`, top: `${y}px`, width: `${Math.max(1, width - gap)}px`, height: `${Math.max(1, height - gap)}px` };
    const inside = { x: 3, y: headingHeight, width: width - 6, height: height - headingHeight - 3 };
    const isOpen = tile.tiles && inside.width > 50 && inside.height > 26 && contentsOf(tile, inside.width * inside.height)[0].type !== 'rest';
    const label = width > 62 && height > 22 && h('.tile-label',
      h('span.tile-name', nameOf(tile)), (isOpen ? width > 130 : height > 42) && h('span.tile-size', bytes(tile.bytes)));
    // Only the outermost tiles are links: a zoom goes one level, wherever in the tile it was asked for.
    const link = depth === 0 && {
      href: linkTo(tile), tabindex: index === 0 ? 0 : -1, onfocus,
      'aria-label': `${tile.type === 'rest' ? nameOf(tile) : tile.path.name.text}, ${bytes(tile.bytes)}`,
    };
    if (link) style['--hue'] = tile.type === 'rest' ? 'var(--faint)' : colourOf(index);
    const element = h(link ? 'a.tile' : '.tile', { class: `is-${isOpen ? 'open' : tile.type}`, style, ...link }, label, isOpen && layOut(tile, inside, depth + 1));
    tileOf.set(element, tile);
    return element;
  }

  function onfocus({ target }) {
    for (const tile of area.children) tile.tabIndex = tile === target ? 0 : -1;
    describe(tileOf.get(target));
  }

  function onkeydown(event) {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (direction) neighbour(event.target, [...area.children], direction)?.focus();
    else if (event.key === 'Backspace' || event.key === 'Escape') onup();
    else return;
    event.preventDefault();
  }

  const elementAt = (path) => [...area.children].find((element) => tileOf.get(element).type !== 'rest' && tileOf.get(element).path.raw === path?.raw);

  /** draw keeps the focus in the map, on a path if it can. */
  function draw(focusPath = tileOf.get(document.activeElement)?.path) {
    const hadFocus = area.contains(document.activeElement);
    fill(area, top && area.clientWidth > 0 && layOut(top, { x: 0, y: 0, width: area.clientWidth + gap, height: area.clientHeight + gap }, 0));
    if (hadFocus) (elementAt(focusPath) ?? area.firstChild)?.focus({ preventScroll: true });
  }

  function show(tile, path) {
    const left = top?.path;
    const entered = boxOf(elementAt(path));
    top = { ...tile, path };
    describe();
    draw(left);
    zoom(area, entered, !entered && boxOf(elementAt(left)));
  }

  const resizing = new ResizeObserver(() => draw());
  resizing.observe(area);
  signal.addEventListener('abort', () => resizing.disconnect());
  return Object.assign(h('div', h('.treemap-frame', area), caption), { show });
}

const boxOf = (element) => element && { x: element.offsetLeft, y: element.offsetTop, width: element.offsetWidth, height: element.offsetHeight };

/** zoom grows the map out of the box that was entered, or shrinks it into the one that was left. */
function zoom(area, entered, left) {
  const box = entered || left;
  if (!box || matchMedia('(prefers-reduced-motion: reduce)').matches) return;
  const [across, down] = [box.width / area.clientWidth, box.height / area.clientHeight];
  const transform = entered ? `translate(${box.x}px, ${box.y}px) scale(${across}, ${down})` : `scale(${1 / across}, ${1 / down}) translate(${-box.x}px, ${-box.y}px)`;
  area.animate({ transform: [transform, 'none'], opacity: [0.5, 1] }, { duration: 240, easing: 'ease-out' });
}

/** neighbour returns the nearest element that lies wholly in a direction, and of those side by side the first. */
function neighbour(element, all, [dx, dy]) {
  const span = (box, isAcross) => (isAcross ? [box.x, box.x + box.width] : [box.y, box.y + box.height]);
  const [[start, end], [side, otherSide]] = [span(boxOf(element), dx), span(boxOf(element), !dx)];
  const distance = (other) => {
    const [[from, to], [edge, otherEdge]] = [span(boxOf(other), dx), span(boxOf(other), !dx)];
    const ahead = dx + dy > 0 ? from - end : start - to;
    return ahead < 0 ? Infinity : ahead + 3 * Math.max(0, edge - otherSide + gap, side - otherEdge + gap) + Math.abs(edge - side) / 1000;
  };
  return all.map((other) => [distance(other), other]).filter(([far]) => far < Infinity).sort(([a], [b]) => a - b)[0]?.[1];
}
