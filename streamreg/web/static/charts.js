// Line charts and scatter plots in SVG.

import { axis, CLOCK, frame } from "./axes.js";
import { element, shape } from "./dom.js";
import { estimate, known, margin } from "./format.js";
import { offerTips } from "./tips.js";

const LEGEND_HEIGHT = 22;

/** Replaces the picture, and leaves the tooltip. */
function show(figure, nodes, plot = null, spots = []) {
  for (const old of figure.querySelectorAll(":scope > :not(.tip)")) old.remove();
  figure.prepend(...nodes);
  offerTips(figure, plot, spots);
}

const showNothing = (figure, message) => show(figure, [element("p", "empty", message)]);

/** The stretches of consecutive indices at which `values` are known. */
function stretches(values) {
  const found = [];
  values.forEach((value, i) => {
    if (!known(value)) return;
    if (!known(values[i - 1])) found.push([]);
    found.at(-1).push(i);
  });
  return found;
}

/**
 * Each of `series` is {name, kind, values}, and may have a band from `low` to `high`. Each of
 * `marks` is {time, kind, title}. The scale takes in `include`, and leaves out what is under `floor`.
 */
export function lines(figure, times, series, options) {
  const { include = [], floor = -Infinity, bare = false, along = CLOCK, marks = [], nothing } = options;
  if (!figure.clientWidth) return;
  const values = series.flatMap((one) => one.values).filter(known);
  if (!values.length) return showNothing(figure, nothing);
  // The first bands of a fit are wide enough to flatten all that follows.
  const settled = (band = []) => band.slice(-Math.min(30, Math.ceil(band.length / 2)));
  const bands = series.flatMap((one) => [...settled(one.low), ...settled(one.high)]);
  const legend = series.length > 1 && element("div", "legend", ...series.map((one) => element("span", one.kind, one.name)));
  const [width, height] = [figure.clientWidth, figure.clientHeight - (legend ? LEGEND_HEIGHT : 0)];
  const across = along.axis(times, width / 80);
  const scaled = [...values, ...bands, ...include].filter(known).map((value) => Math.max(value, floor));
  const plot = frame(width, height, bare ? { ...across, ticks: [] } : across, axis(scaled, Math.max(2.5, height / 45)));
  const inView = marks.filter(({ time }) => time >= across.low);
  for (const { time, kind } of inView) drawMark(plot, plot.x(Math.min(time, across.high)), kind);
  for (const one of series.toReversed()) drawSeries(plot, times, one);

  const reading = ({ name, values, low, high }, i) => {
    const point = [values[i], low?.[i], high?.[i]];
    return `${name}: ${estimate(point)} ${margin(point)}`.trim();
  };
  const spots = [
    ...times.flatMap((time, i) => (series.some((one) => known(one.values[i])) ? [[time, () => series.map((one) => reading(one, i))]] : [])),
    ...inView.map(({ time, title }) => [time, () => [title]]),
  ]
    .sort(([one], [other]) => one - other)
    .map(([time, said]) => ({ id: time, x: plot.x(Math.min(time, across.high)), text: () => [along.label(time), ...said()].join("\n") }));
  show(figure, legend ? [legend, plot.svg] : [plot.svg], plot, spots);
}

function drawSeries(plot, times, { kind, values, low = [], high }) {
  const height = (value) => Math.min(plot.bottom, Math.max(plot.top, plot.y(value)));
  const at = (column) => (i) => `${plot.x(times[i]).toFixed(1)},${height(column[i]).toFixed(1)}`;
  const band = stretches(low).map((run) => `M${[...run.map(at(low)), ...run.toReversed().map(at(high))].join("L")}Z`);
  if (band.length) plot.svg.append(shape("path", { class: `band ${kind}`, d: band.join("") }));
  const runs = stretches(values);
  plot.svg.append(shape("path", { class: `line ${kind}`, d: runs.map((run) => `M${run.map(at(values)).join("L")}`).join("") }));
  for (const [i] of runs.filter((run) => run.length === 1)) {
    plot.svg.append(shape("circle", { class: `lone ${kind}`, cx: plot.x(times[i]), cy: height(values[i]), r: 2.5 }));
  }
}

function drawMark({ svg, top, bottom }, x, kind) {
  svg.append(shape("path", { class: `mark ${kind}`, d: `M${x},${bottom}V${top}l-3,-5h6l-3,5` }));
}

/**
 * With `diagonal` both axes share a range and the guide is y = x; otherwise it is y = 0.
 * `ids` name the points, and `describe` gives the tooltip of one.
 */
export function scatter(figure, xs, ys, { ids, describe, titles, diagonal = false, nothing }) {
  if (!figure.clientWidth) return;
  if (!xs.length) return showNothing(figure, nothing);
  const [width, height] = [figure.clientWidth, figure.clientHeight];
  const across = diagonal ? axis([...xs, ...ys], width / 90) : axis(xs, width / 90, 0.01);
  const up = axis(diagonal ? [...xs, ...ys] : [...ys, ...ys.map((value) => -value)], height / 45);
  const plot = frame(width, height, across, up, titles);
  const spots = xs.map((value, i) => ({ id: ids[i], x: plot.x(value), y: plot.y(ys[i]), text: () => describe(i) }));
  const [y1, y2] = (diagonal ? [across.low, across.high] : [0, 0]).map(plot.y);
  plot.svg.append(...spots.map(({ x, y }) => shape("circle", { class: "dot model", cx: x, cy: y, r: 2.2 })));
  plot.svg.append(shape("line", { class: "guide", x1: plot.x(across.low), x2: plot.x(across.high), y1, y2 }));
  show(figure, [plot.svg], plot, spots.sort((one, other) => one.x - other.x));
}
