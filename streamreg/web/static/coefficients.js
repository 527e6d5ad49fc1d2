// A page of coefficients: each with its history, or a column's many categories as a table.

import { lines } from "./charts.js";
import { choices } from "./choices.js";
import { byId, element, shape, update } from "./dom.js";
import { count, estimate, known, margin, sentence } from "./format.js";
import { whyNoHistory } from "./scores.js";

const BANDS = {
  classical: "The 95% bands use textbook errors",
  robust: "The 95% bands use robust errors",
  cluster: "The 95% bands use errors clustered by key",
  penalised: "A penalised fit has no bands",
  "too wide": "Bands are worked out while this page is open, and for 1,000 coefficients at most",
};

export const bandsNote = (kind, reason) => sentence(BANDS[kind] + (reason && kind !== "penalised" ? `: ${reason}` : ""));

/** A coefficient's value and its margin, or why it has neither. */
export function estimateCells({ now, baseline, aliased }) {
  if (baseline) return ["baseline", ""];
  return [estimate(now), aliased ? "aliased" : margin(now)];
}

export function drawCoefficients(data) {
  const { found, first, groups } = data.coefficients;
  const shown = groups.flatMap((group) => group.shown);
  byId("paging").hidden = found === shown.length && !choices.find && document.activeElement !== byId("find") && !groups.some((g) => !g.charted);
  update(byId("showing"), found > 0 && `${count(first + 1)}–${count(first + shown.length)} of ${count(found)}`);
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + shown.length === found;
  update(byId("whose"), whose(data));
  update(byId("bands"), notes(data.coefficients.errors, shown));

  const lone = groups.filter(({ column }) => column === null).flatMap((group) => group.shown);
  const columns = groups.filter(({ column }) => column !== null);
  const blocks = [...(lone.length ? [{ column: null, charted: true, shown: lone }] : []), ...columns];
  update(byId("coefficients"), ...blocks.map(block), !shown.length && element("p", "empty", whyNone(data)));
  const byName = new Map(shown.map((one) => [one.name, one]));
  for (const figure of byId("coefficients").querySelectorAll("figure")) drawPath(figure, byName.get(figure.dataset.id), data);
}

function whose({ keys, horizons, target_term }) {
  const shared = keys?.counts.absorbed ? "shared by all keys; the intercept is the keys' mean" : "of the pooled model, which learns the rows of all keys";
  return [keys && !horizons && shared, target_term && `on the scale of ${target_term}`].filter(Boolean).join("; ");
}

function notes(errors, shown) {
  const banded = errors && (shown.some(({ now }) => known(now[1])) || ["penalised", "too wide"].includes(errors.kind));
  return [
    banded && bandsNote(errors.kind, errors.reason),
    shown.some((one) => one.baseline) && "A column's other categories are measured from its baseline.",
    shown.some((one) => one.aliased) && "An aliased feature is a combination of earlier ones, so the data cannot tell its effect.",
  ].filter(Boolean).join(" ");
}

function whyNone({ rows, keys, horizons }) {
  if (!rows) return "No rows yet";
  if (keys && horizons) return "Each series has its own coefficients. Choose a key to see them.";
  return choices.find.trim() ? "No feature has such a name" : "This model has no coefficients";
}

function block({ column, charted, shown }) {
  const body = charted ? element("div", "cards", ...shown.map(card)) : categories(column, shown);
  return element("div", { "data-id": shown[0].name }, column !== null && element("h3", "", column), body);
}

function card(one) {
  const [value, note] = estimateCells(one);
  const figure = element("figure", { "data-id": one.name, "aria-label": `The history of ${one.name}` });
  const figures = element("p", "", element("span", "value", value), element("small", "", note));
  return element("div", { "data-id": one.name }, element("h4", "", one.name), figures, figure);
}

function drawPath(figure, one, data) {
  if (!one) return;
  const { history, inRange, marks } = data;
  const [values, low, high] = one.history && !one.baseline ? one.history.map(inRange) : [[]];
  const nothing = one.baseline ? "0 by definition" : whyNoHistory(data);
  lines(figure, history.time, [{ name: "Value", kind: "model", values, low, high }], { bare: true, marks, nothing });
}

/** Each category's value, and its band on a scale that they share. */
function categories(column, shown) {
  const values = shown.map(({ now }) => now[0]).filter(known);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const x = (value) => `${Math.max(0, Math.min(100, 10 + (80 * (value - least)) / (most - least || 1))).toFixed(1)}%`;
  const row = (one) => {
    const [[value, low, high], [figure, note]] = [one.now, estimateCells(one)];
    const picture = shape(
      "svg",
      { class: "interval model", "aria-hidden": true },
      shape("line", { class: "grid", x1: x(0), x2: x(0), y1: 0, y2: "100%" }),
      known(low) && shape("line", { class: "line", x1: x(low), x2: x(high), y1: "50%", y2: "50%" }),
      known(value) && shape("circle", { class: "lone", cx: x(value), cy: "50%", r: 3 }),
    );
    const category = one.name.startsWith(column) ? one.name.slice(column.length).replace(/^=/, "") : one.name;
    return element("li", { "data-id": one.name }, element("span", "", category), element("b", "", figure), element("small", "", note), picture);
  };
  return element("ul", "categories", ...shown.map(row));
}
