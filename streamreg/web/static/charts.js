// Line charts and scatter plots in SVG. Text only ever enters the page as text nodes.

const SVG = "http://www.w3.org/2000/svg";
const LEGEND_HEIGHT = 22;
const CHARACTER_WIDTH = 6.6;
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200];

const known = Number.isFinite;

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function number(value, digits = 4) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  const text =
    size !== 0 && (size < 1e-4 || size >= 1e12)
      ? value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e")
      : (value + 0).toLocaleString("en-US", {
          maximumSignificantDigits: Math.max(digits, Math.floor(Math.log10(size)) + 1),
        });
  return text.replaceAll("-", "−");
}

export function clock(seconds, withSeconds = true) {
  return new Date(seconds * 1000).toTimeString().slice(0, withSeconds ? 8 : 5);
}

export function empty(figure, message) {
  figure.onpointermove = null;
  figure.replaceChildren(element("p", "empty", message));
}

/** A range that holds the values, with about `count` round ticks inside it. */
function axis(values, count, margin = 0.06) {
  const finite = values.filter(known);
  let [low, high] = [Math.min(...finite), Math.max(...finite)];
  const size = Math.max(Math.abs(low), Math.abs(high));
  // A range that is only rounding noise would fill the picture with it.
  const room = high - low > size * 1e-9 ? (high - low) * margin : size * 0.1 || 1;
  [low, high] = [low === 0 ? 0 : low - room, high + room];
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const steps = [10, 5, 2, 1, 0.5].map((factor) => factor * power);
  const step = steps.find((one) => one < rough * 1.6 && multiples(one, low, high).length > 1) ?? steps.at(-1);
  const digits = Math.min(15, Math.max(1, 2 + Math.floor(Math.log10((size || 1) / step))));
  const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: digits });
  const label = (at) =>
    step >= 1e4 && size < 1e12 ? compact.format(at).replace("-", "−") : number(at, digits);
  return { low, high, ticks: multiples(step, low, high).map((at) => [at, label(at)]) };
}

function timeAxis(times, count) {
  const [low, high] = [Math.min(times[0], times.at(-1) - 5), times.at(-1)];
  const step = TIME_STEPS.find((seconds) => seconds * count >= high - low) ?? TIME_STEPS.at(-1);
  const zone = new Date(high * 1000).getTimezoneOffset() * 60;
  const ticks = multiples(step, low - zone, high - zone).map((at) => at + zone);
  return { low, high, ticks: ticks.map((at) => [at, clock(at, step < 60)]) };
}

const DAY = 86400;
const DATE_STEPS = [...TIME_STEPS, ...[1, 2, 7, 14, 28, 91, 182, 364].map((days) => days * DAY)];
const dateOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");

function dateAxis(times, count) {
  const [low, high] = [Math.min(times[0], times.at(-1) - 5), times.at(-1)];
  const step = DATE_STEPS.find((seconds) => seconds * count >= high - low) ?? DAY * Math.ceil((high - low) / count / DAY);
  return { low, high, ticks: multiples(step, low, high).map((at) => [at, dateOf(at).split(" ")[at % DAY ? 1 : 0]]) };
}

function stepAxis(steps, count) {
  const across = axis([0, ...steps], count, 0.01);
  return { ...across, ticks: across.ticks.filter(([at]) => Number.isInteger(at)) };
}

// What may run along the bottom of a line chart: the wall clock, the data's own times, or steps.
const CLOCK = { axis: timeAxis, label: clock };
export const DATES = { axis: dateAxis, label: dateOf };
export const STEPS = { axis: stepAxis, label: (steps) => `${steps} ahead` };

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** The grid and its labels, and functions from values to pixels. */
function frame(width, height, across, up, titles = []) {
  const longest = Math.max(2, ...up.ticks.map(([, label]) => label.length));
  const left = longest * CHARACTER_WIDTH + (titles[1] ? 26 : 8);
  const [right, top] = [width - 4, 6];
  const bottom = height - (titles[0] ? 34 : across.ticks.length ? 20 : 6);
  const x = (value) => left + ((value - across.low) / (across.high - across.low)) * (right - left);
  const y = (value) => bottom - ((value - up.low) / (up.high - up.low)) * (bottom - top);
  const svg = shape("svg", { width, height, role: "img" });
  const write = (text, attributes) => svg.append(shape("text", { "text-anchor": "middle", ...attributes }, text));
  for (const [at, label] of up.ticks) {
    svg.append(shape("line", { class: "grid", x1: left, x2: right, y1: y(at), y2: y(at) }));
    write(label, { x: left - 6, y: y(at) + 4, "text-anchor": "end" });
  }
  for (const [at, label] of across.ticks) {
    if (x(at) + (label.length * CHARACTER_WIDTH) / 2 < width) write(label, { x: x(at), y: bottom + 16 });
  }
  if (titles[0]) write(titles[0], { x: (left + right) / 2, y: height - 3 });
  if (titles[1]) write(titles[1], { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` });
  return { svg, x, y, top, bottom };
}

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
 * Each of `series` is {name, kind, values}, and may have a band from `low` to `high`.
 * The scale takes in `include`, and leaves out what lies under `floor`.
 */
export function lines(figure, times, series, { include = [], floor = -Infinity, bare = false, along = CLOCK, nothing }) {
  const values = series.flatMap((one) => one.values).filter(known);
  if (!values.length) return empty(figure, nothing);
  // The first bands of a fit are wide enough to flatten all that follows.
  const bands = series.flatMap((one) => [...(one.low ?? []).slice(-30), ...(one.high ?? []).slice(-30)]);
  const legend = series.length > 1;
  const [width, height] = [figure.clientWidth, figure.clientHeight - (legend ? LEGEND_HEIGHT : 0)];
  const across = along.axis(times, width / 80);
  const scaled = [...values, ...bands, ...include].filter(known).map((value) => Math.max(value, floor));
  const up = axis(scaled, Math.max(2.5, height / 45));
  const plot = frame(width, height, bare ? { ...across, ticks: [] } : across, up);
  const at = (column) => (i) => `${plot.x(times[i])},${Math.min(plot.bottom, Math.max(plot.top, plot.y(column[i])))}`;
  for (const { kind, values, low, high } of series.toReversed()) {
    const band = stretches(low ?? []).map((run) => `M${[...run.map(at(low)), ...run.toReversed().map(at(high))].join("L")}Z`);
    const line = stretches(values).map((run) => `M${run.map(at(values)).join("L")}h0`);
    if (band.length) plot.svg.append(shape("path", { class: `band ${kind}`, d: band.join("") }));
    plot.svg.append(shape("path", { class: `line ${kind}`, d: line.join("") }));
  }
  const keys = series.map((one) => element("span", one.kind, one.name));
  figure.replaceChildren(...(legend ? [element("div", "legend", ...keys)] : []), plot.svg);
  followPointer(figure, plot, times, series, along.label);
}

let pointer = null;
addEventListener("pointermove", (event) => (pointer = event), { capture: true });

function followPointer(figure, plot, times, series, label) {
  const rule = shape("line", { class: "guide", y1: plot.top, y2: plot.bottom });
  const tip = element("div", "tip");
  figure.onpointerleave = () => [rule, tip].forEach((node) => node.remove());
  figure.onpointermove = ({ clientX }) => {
    const offset = clientX - figure.getBoundingClientRect().left;
    const distances = times.map((time) => Math.abs(plot.x(time) - offset));
    const i = distances.indexOf(Math.min(...distances));
    const x = plot.x(times[i]);
    for (const end of ["x1", "x2"]) rule.setAttribute(end, x);
    tip.textContent = [label(times[i]), ...series.map((one) => `${one.name}: ${number(one.values[i])}`)].join("\n");
    tip.style[x < figure.clientWidth / 2 ? "right" : "left"] = "auto";
    if (x < figure.clientWidth / 2) tip.style.left = `${x + 10}px`;
    else tip.style.right = `${figure.clientWidth - x + 10}px`;
    plot.svg.append(rule);
    figure.append(tip);
  };
  if (pointer && figure.matches(":hover")) figure.onpointermove(pointer);
}

/** With `diagonal` both axes share a range and the guide is y = x; otherwise it is y = 0. */
export function scatter(figure, xs, ys, { titles, diagonal = false, nothing }) {
  if (!xs.length) return empty(figure, nothing);
  const [width, height] = [figure.clientWidth, figure.clientHeight];
  const across = diagonal ? axis([...xs, ...ys], width / 90) : axis(xs, width / 90, 0.01);
  const up = axis(diagonal ? [...xs, ...ys] : [...ys, ...ys.map((value) => -value)], height / 45);
  const { svg, x, y } = frame(width, height, across, up, titles);
  const [y1, y2] = (diagonal ? [across.low, across.high] : [0, 0]).map(y);
  svg.append(...xs.map((value, i) => shape("circle", { class: "dot model", cx: x(value), cy: y(ys[i]), r: 2.2 })));
  svg.append(shape("line", { class: "guide", x1: x(across.low), x2: x(across.high), y1, y2 }));
  figure.replaceChildren(svg);
}
