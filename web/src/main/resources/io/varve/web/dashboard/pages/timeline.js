import {h, svg} from './dom.js';
import {duration, roundStep} from './format.js';

const LEFT = 110;
const AXIS = 22;
const KINDS = [['accent', 'Map'], ['ochre', 'Reduce'], ['bad', 'Failed'], ['grey', 'Stopped or lost']];

function colour({phase, outcome}) {
  if (outcome === 'running' || outcome === 'succeeded') {
    return phase === 'map' ? 'accent' : 'ochre';
  }
  return outcome === 'failed' ? 'bad' : 'grey';
}

/** Each host gets as many lanes as it had attempts at once. */
function lanes(spans) {
  const all = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const free = all.find(lane => lane.at(-1).end <= span.start);
    free ? free.push(span) : all.push([span]);
  }
  return all;
}

/** When each attempt ran, and where. */
export function timeline({job, timeline: attempts, now}, width) {
  const spans = attempts.map(span => ({...span, end: span.end || job.end || now}));
  const length = spans.reduce((most, span) => Math.max(most, span.end), job.end || now) - job.start || 1;
  const x = millis => LEFT + (width - LEFT - 20) * Math.max(0, millis - job.start) / length;
  const hosts = [...Map.groupBy(spans, span => span.host)]
    .sort(([a], [b]) => a.localeCompare(b, 'en', {numeric: true}))
    .map(([host, own]) => ({host, lanes: lanes(own)}));
  const pitch = Math.max(4, Math.min(24, 480 / hosts.reduce((sum, each) => sum + each.lanes.length, 0)));
  let top = 4;
  const rows = hosts.map(each => {
    const start = top;
    const height = Math.max(16, each.lanes.length * pitch);
    top += height + 10;
    return [
      svg('text.host', {x: 0, y: start + height / 2 + 3}, each.host.length > 15 ? `${each.host.slice(0, 14)}…` : each.host),
      each.lanes.map((lane, i) => lane.map(span => svg(`rect.${colour(span)}.${span.outcome}`,
        {x: x(span.start), y: start + i * pitch, width: Math.max(1.5, x(span.end) - x(span.start) - 1), height: pitch * 0.84, rx: 2},
        svg('title', `${span.phase} ${span.index} on ${span.host}: ${span.outcome}, ${duration(span.end - span.start)}`)))),
    ];
  });
  const unit = length > 18_000_000 ? 3_600_000 : length > 300_000 ? 60_000 : 1;
  const step = unit * roundStep(length / unit / Math.max(2, width / 130));
  const ticks = Array.from({length: Math.floor(length / step) + 1}, (_, i) => {
    const at = x(job.start + i * step);
    return [
      svg('line.grid', {x1: at, x2: at, y1: 0, y2: top}),
      svg('text', {x: at, y: top + 15, 'text-anchor': 'middle'}, duration(i * step))];
  });
  return [
    h('div.legend', KINDS.map(([kind, label]) => h('span', h(`i.swatch.${kind}`), label))),
    h('div.plot.timeline', svg('svg', {width, height: top + AXIS, role: 'img', 'aria-label': 'Attempts over time'}, ticks, rows)),
  ];
}
