// Size over time, drawn from the snapshots that are kept. A series is a list of {time, bytes}, with times in milliseconds.

import { h, svg } from '../../lib/dom.js';
import { bytes, clock, date, dateTime, duration } from '../../lib/format.js';

const day = 86400e3;
const pointsMax = 60;

export const seriesOf = (dataset) => dataset.growth.map((size) => ({ ...size, time: Date.parse(size.time) })).sort((a, b) => a.time - b.time);

/** totalGrowth adds up the datasets. One whose first snapshots were pruned did not begin at nothing, and is not drawn so. */
export function totalGrowth(datasets) {
  const all = datasets.map(seriesOf).filter((series) => series.length);
  const times = [...new Set(all.flat().map(({ time }) => time))].sort((a, b) => a - b);
  const step = (times.at(-1) - times[0]) / (pointsMax - 1);
  const shown = times.length > pointsMax ? [...Array.from({ length: pointsMax - 1 }, (_, i) => times[0] + i * step), times.at(-1)] : times;
  const sizeAt = (series, time) => series.findLast((point) => point.time <= time)?.bytes ?? (series[0].number > 1 ? series[0].bytes : 0);
  return shown.map((time) => ({ time, bytes: all.reduce((total, series) => total + sizeAt(series, time), 0) }));
}

/** place gives each point an x and a y from 0 to 100. The drawing is stretched to its box, and its strokes are not. */
function place(series, low, high) {
  const [first, span] = [series[0].time, series.at(-1).time - series[0].time || 1];
  return series.map((point) => ({ ...point, x: (100 * (point.time - first)) / span, y: 100 - (100 * (point.bytes - low)) / (high - low || 1) }));
}

function curve(points) {
  const line = `M${points.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}`;
  return [svg('path.growth-area', { d: `${line}V100H0z` }), svg('path.growth-line', { d: line })];
}

function change(series) {
  const difference = series.at(-1).bytes - series[0].bytes;
  const span = series.at(-1).time - series[0].time;
  return `${difference < 0 ? '−' : '+'}${bytes(Math.abs(difference))} in ${span >= 2 * day ? `${Math.round(span / day)} days` : duration(span)}`;
}

/** sparkline spans at least a tenth of the size, so that a change of a few bytes does not look like a cliff. */
export function sparkline(series) {
  if (series[0]?.time === series.at(-1)?.time) return h('span.sparkline');
  const sizes = series.map((point) => point.bytes);
  const high = Math.max(...sizes);
  const low = Math.min(...sizes, 0.9 * high);
  return svg('svg.sparkline', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img' },
    svg('title', change(series)), curve(place(series, low - 0.15 * (high - low), high)));
}

/** ceiling is a round size, in its own unit, that is not below a size. */
function ceiling(size) {
  const unit = 1024 ** Math.floor(Math.log(Math.max(size, 1)) / Math.log(1024));
  const decade = 10 ** Math.floor(Math.log10(Math.max(size / unit, 1)));
  return [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * decade * unit >= size) * decade * unit;
}

export function growthChart(series) {
  const high = ceiling(Math.max(...series.map((point) => point.bytes)));
  const points = place(series, 0, high);
  const tick = series.at(-1).time - series[0].time < day ? clock : date;
  // Each point has the strip up to the next, and shows its reading while the pointer is there.
  const strip = (point, i) => h('.growth-strip', { class: point.x > 50 && 'late', style: { left: `${point.x}%`, width: `${(points[i + 1]?.x ?? 102) - point.x}%` } },
    h('span', h('strong', bytes(point.bytes)), ` ${dateTime(point.time)}`));
  return h('figure.growth',
    h('figcaption', h('span.muted', 'Growth'), h('span', change(series))),
    h('.growth-scale', { 'aria-hidden': true }, [high, high / 2, 0].map((size) => h('span', size ? bytes(size).replace('.0 ', ' ') : '0'))),
    h('.growth-plot', { 'aria-hidden': true },
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' }, svg('path.growth-grid', { d: 'M0 0H100M0 50H100M0 100H100' }), curve(points)),
      points.map(strip)),
    h('.growth-times', h('span', tick(series[0].time)), h('span', tick(series.at(-1).time))));
}
