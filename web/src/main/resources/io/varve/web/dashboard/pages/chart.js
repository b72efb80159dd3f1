import {h, svg, update} from './dom.js';
import {clock, roundStep} from './format.js';

const HEIGHT = 140;
const MARGIN = {left: 74, right: 6, top: 8, bottom: 22};
/** Samples further apart than this have an outage between them. */
const GAP_MILLIS = 25_000;

/** A plot over time. Its legend gives the values under the pointer, or else the latest. */
export function chart({title, series, format, least, binary = false, filled = false, idle}) {
  const legend = h('div.legend');
  const plot = h('div.plot', {onpointermove: event => point(event.clientX), onpointerleave: () => point(null)});
  let shown = {samples: [], start: 0, end: 1};
  let pointer = null;

  function point(clientX) {
    pointer = clientX === null ? null : clientX - plot.getBoundingClientRect().left;
    draw();
  }

  function ceiling(samples) {
    const most = Math.max(least, ...series.flatMap(({key}) => samples.map(sample => sample[key] ?? 0)));
    return binary ? 2 ** Math.ceil(Math.log2(most)) : 2 * roundStep(most / 2);
  }

  function runs(samples, key) {
    const all = [];
    samples.forEach((sample, i) => {
      if (sample[key] !== null) {
        const joins = i > 0 && samples[i - 1][key] !== null && sample.millis - samples[i - 1].millis < GAP_MILLIS;
        joins ? all.at(-1).push(sample) : all.push([sample]);
      }
    });
    return all;
  }

  function draw() {
    const {samples, start, end} = shown;
    const width = plot.clientWidth;
    const top = ceiling(samples);
    const right = width - MARGIN.right;
    const x = millis => MARGIN.left + (right - MARGIN.left) * (millis - start) / (end - start);
    const y = value => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - value / top);
    const step = 60_000 * roundStep(Math.max(1, (end - start) / 360_000));
    const ticks = [];
    for (let tick = Math.ceil(start / step) * step; x(tick) < right - 12; tick += step) {
      ticks.push(svg('text', {x: x(tick), y: HEIGHT - 5, 'text-anchor': 'middle'}, clock(tick)));
    }
    const lines = series.map(({key, colour}) => runs(samples, key).map(run => {
      const d = `M${run.map(sample => `${x(sample.millis).toFixed(1)} ${y(sample[key]).toFixed(1)}`).join('L')}`;
      return svg(`g.${colour}`,
        filled && svg('path.area', {d: `${d}V${y(0)}H${x(run[0].millis)}z`}),
        run.length > 1 ? svg('path.line', {d}) : svg('circle', {cx: x(run[0].millis), cy: y(run[0][key]), r: 2}));
    }));
    const distance = sample => Math.abs(x(sample.millis) - pointer);
    const chosen = pointer === null
      ? samples.findLast(sample => sample[series[0].key] !== null)
      : samples.toSorted((a, b) => distance(a) - distance(b))[0];
    const pointing = pointer !== null && chosen;
    update(plot, svg('svg', {width, height: HEIGHT, role: 'img', 'aria-label': title},
      [0, top / 2, top].map(value => [
        svg('line.grid', {x1: MARGIN.left, x2: right, y1: y(value), y2: y(value)}),
        svg('text', {x: MARGIN.left - 8, y: y(value) + 4, 'text-anchor': 'end'}, format(value))]),
      ticks, lines.toReversed(),
      !lines.flat().length && svg('text', {x: x((start + end) / 2), y: y(top * 0.7), 'text-anchor': 'middle'}, idle),
      pointing && svg('line.cursor', {x1: x(chosen.millis), x2: x(chosen.millis), y1: y(0), y2: y(top)})));
    update(legend,
      series.map(({key, label, colour}) =>
        h('span', h(`i.swatch.${colour}`), label, h('b', chosen?.[key] == null ? '–' : format(chosen[key])))),
      pointing && h('span', clock(chosen.millis, 'medium')));
  }

  return {
    element: h('section.card.chart', h('h2', title), legend, plot),
    show(samples, start, end) {
      shown = {samples: samples.filter(sample => sample.millis >= start), start, end};
      draw();
    },
  };
}
