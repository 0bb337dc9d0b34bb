// The lines of the drawing. The browser lays out the boxes, and the lines are measured to fit them.

import { patch, svg } from '../../lib/dom.js';

const bendStep = 9;

/** route runs across the gap between two boxes or, where a narrow screen has stacked them, out to the right and back. */
function route(from, to, index) {
  const [y1, y2] = [from, to].map((box) => box.y + box.height / 2);
  const direction = Math.sign(Math.round((to.x - from.x) / from.width));
  if (direction === 0) {
    const x = Math.max(from.right, to.right) + 12 + (index % 4) * bendStep;
    const turn = 6 * Math.sign(y2 - y1);
    return { d: `M${from.right} ${y1}H${x - 6}q6 0 6 ${turn}V${y2 - turn}q0 ${turn} -6 ${turn}H${to.right}`, start: [from.right, y1], end: [to.right, y2], heading: -1 };
  }
  const [x1, x2] = direction > 0 ? [from.right, to.left] : [from.left, to.right];
  const middle = (x1 + x2) / 2;
  return { d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`, start: [x1, y1], end: [x2, y2], heading: direction, middle: [middle, (y1 + y2) / 2] };
}

const dot = ([cx, cy]) => svg('circle', { cx, cy, r: 3 });
const arrowhead = ([x, y], heading) => svg('path.arrowhead', { d: `M${x} ${y}l${-8 * heading} -4.5v9z` });

/** linkLayer lies over a container. It returns the function that takes the links, and draws them again when sizes change. */
export function linkLayer(container, signal) {
  const layer = svg('svg.topology-links', { 'aria-hidden': true });
  let links = [];

  function draw() {
    const origin = container.getBoundingClientRect();
    const boxes = new Map([...container.querySelectorAll('[data-port]')].map((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return [element.dataset.port, new DOMRect(x - origin.x, y - origin.y, width, height)];
    }));
    patch(layer, origin.width > 0 && links.filter(({ from, to }) => boxes.has(from) && boxes.has(to)).map(({ from, to, kind, tone, label }, index) => {
      const { d, start, end, heading, middle } = route(boxes.get(from), boxes.get(to), index);
      return svg('g', { class: `link-${kind} ${tone || ''}` },
        svg('path', { d }), dot(start), kind === 'replica' ? arrowhead(end, heading) : dot(end),
        label && middle && svg('text', { x: middle[0], y: middle[1] - 7 }, label));
    }));
  }

  const observer = new ResizeObserver(draw);
  observer.observe(container);
  signal.addEventListener('abort', () => observer.disconnect());
  container.append(layer);
  return (next) => {
    links = next;
    draw();
  };
}
