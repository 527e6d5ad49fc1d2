// Ranges with round ticks, and the grid that a chart is drawn on.

import { shape } from "./dom.js";
import { clock, known, moment, number } from "./format.js";

const DAY = 86400;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200];
const DATE_STEPS = [...TIME_STEPS, ...[1, 2, 7, 14, 28, 91, 182, 364].map((days) => days * DAY)];
const LONGEST_LABEL = 8;

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "11px system-ui, sans-serif";
const widthOf = (text) => ruler.measureText(text).width;

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * A range that holds the values, with about `count` round ticks inside it. If their labels would
 * be long and alike, they count from a `base`.
 */
export function axis(values, count, margin = 0.06) {
  const finite = values.filter(known);
  let [low, high] = [Math.min(...finite), Math.max(...finite)];
  const size = Math.max(Math.abs(low), Math.abs(high));
  // A range that is only rounding noise would fill the picture with it.
  const room = high - low > size * 1e-13 ? (high - low) * margin : size * 0.1 || 1;
  [low, high] = [low === 0 ? 0 : low - room, high + room];
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const steps = [10, 5, 2, 1, 0.5].map((factor) => factor * power);
  const step = steps.find((one) => one < rough * 1.6 && multiples(one, low, high).length > 1) ?? steps.at(-1);
  const digits = Math.min(15, Math.max(1, 2 + Math.floor(Math.log10((size || 1) / step))));
  const places = multiples(step, low, high);
  const ticks = places.map((at) => [at, label(at, step, digits)]);
  if (digits < 5 || ticks.every(([, text]) => text.length <= LONGEST_LABEL)) return { low, high, ticks };
  const rise = (i) => (i ? "+" : "") + label(i * step, step, 2);
  return { low, high, base: number(places[0], digits), ticks: places.map((at, i) => [at, rise(i)]) };
}

function label(value, step, digits) {
  if (step < 1e4 || Math.abs(value) >= 1e15) return number(value, digits);
  return value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: digits }).replace("-", "−");
}

const ends = (times) => [Math.min(times[0], times.at(-1) - 5), times.at(-1)];

function timeAxis(times, count) {
  const [low, high] = ends(times);
  const step = TIME_STEPS.find((seconds) => seconds * count >= high - low) ?? TIME_STEPS.at(-1);
  const zone = new Date(high * 1000).getTimezoneOffset() * 60;
  const ticks = multiples(step, low - zone, high - zone).map((at) => at + zone);
  return { low, high, ticks: ticks.map((at) => [at, clock(at, step < 60)]) };
}

const dateOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");

function dateAxis(times, count) {
  const [low, high] = ends(times);
  const step = DATE_STEPS.find((seconds) => seconds * count >= high - low) ?? DAY * Math.ceil((high - low) / count / DAY);
  return { low, high, ticks: multiples(step, low, high).map((at) => [at, dateOf(at).split(" ")[at % DAY ? 1 : 0]]) };
}

function stepAxis(steps, count) {
  const across = axis([0, ...steps], count, 0.01);
  return { ...across, ticks: across.ticks.filter(([at]) => Number.isInteger(at)) };
}

// What may run along the bottom of a line chart: the wall clock, the data's own times, or steps.
export const CLOCK = { axis: timeAxis, label: moment };
export const DATES = { axis: dateAxis, label: dateOf };
export const STEPS = { axis: stepAxis, label: (steps) => `${steps} ahead` };

/** The grid and its labels, and functions from values to pixels. */
export function frame(width, height, across, up, titles = []) {
  const left = Math.max(12, ...up.ticks.map(([, text]) => widthOf(text))) + (titles[1] ? 26 : 8);
  const [right, top] = [width - 4, up.base ? 20 : 8];
  const bottom = height - (titles[0] ? 34 : across.ticks.length ? 20 : 8);
  const x = (value) => left + ((value - across.low) / (across.high - across.low)) * (right - left);
  const y = (value) => bottom - ((value - up.low) / (up.high - up.low)) * (bottom - top);
  const svg = shape("svg", { width, height, "aria-hidden": true });
  const write = (text, attributes) => svg.append(shape("text", { "text-anchor": "middle", ...attributes }, text));
  for (const [at, text] of up.ticks) {
    svg.append(shape("line", { class: "grid", x1: left, x2: right, y1: y(at), y2: y(at) }));
    write(text, { x: left - 6, y: y(at) + 4, "text-anchor": "end" });
  }
  let free = 0;
  for (const [at, text] of across.ticks) {
    const half = widthOf(text) / 2;
    if (x(at) - half < free || x(at) + half > width) continue;
    write(text, { x: x(at), y: bottom + 16 });
    free = x(at) + half + 6;
  }
  if (up.base) write(`from ${up.base}`, { x: 1, y: 11, "text-anchor": "start" });
  if (titles[0]) write(titles[0] + (across.base ? `, from ${across.base}` : ""), { x: (left + right) / 2, y: height - 3 });
  if (titles[1]) write(titles[1], { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` });
  return { svg, x, y, top, bottom };
}
