// The worst keys, those that a search finds, and the chosen key's own fit and errors.

import { choices } from "./choices.js";
import { bandsNote, estimateCells } from "./coefficients.js";
import { byId, element, table, update } from "./dom.js";
import { count, counted, known, number } from "./format.js";
import { drawResiduals, whyNoRows } from "./scores.js";

// Chance alone can put a key with few rows, or one among very many, a few times above the median.
const FAR_OFF = 5;
const FEWEST_ROWS = 30;
// Fixed effects are scored on the latest 20,000 rows, which have too few of each key beyond this.
const MOST_ABSORBED = 4000;

export function farOff({ rmse, rows }, { counts, listing: { median } }) {
  return rows >= FEWEST_ROWS && median > 0 && rmse > FAR_OFF * median && !(counts.absorbed && counts.count > MOST_ABSORBED);
}

export function drawKeys(data) {
  byId("keys").hidden = !data.keys;
  byId("key").hidden = !data.key;
  byId("keys").classList.toggle("half", Boolean(data.key));
  if (data.keys?.listing) drawListing(data.keys);
  if (data.key) drawKey(data);
}

function drawListing(keys) {
  const { column, counts, listing: { found, median, shown } } = keys;
  const over = counts.absorbed ? "over the latest 20,000 rows" : "over each key's latest rows";
  update(byId("keys-note"), `the worst ${count(shown.length)} of ${count(found)}, by RMSE ${over}`);
  const row = (score) => [
    element("button", { class: "link", "data-key": score.key, "aria-pressed": score.key === choices.key }, score.key),
    number(score.rmse),
    element("span", farOff(score, keys) ? "bad" : "", known(score.rmse) && median ? `${number(score.rmse / median, 2)}×` : "–"),
    count(score.rows),
  ];
  const losses = [
    counts.overflow && `${counted(counts.overflow, "row")} had a key past the limit.`,
    counts.expired && `${counted(counts.expired, "key")} expired.`,
  ];
  update(
    byId("key-list"),
    shown.length ? table([column, "RMSE", "Against the median", "Rows"], shown.map(row)) : element("p", "empty", "No key has such a name"),
    losses.some(Boolean) && element("p", "note", losses.filter(Boolean).join(" ")),
  );
}

function drawKey(data) {
  const { keys, key: { name, score, fit, recent } } = data;
  update(byId("key-name"), `${keys.column} ${name}`);
  update(byId("key-fit"), element("p", "", standing(score, keys)), ...(fit ? ownFit(fit, keys) : []));
  drawResiduals(byId("key-residuals"), recent, data.recent.actual.length ? "None of the latest 20,000 rows has this key" : whyNoRows(data));
}

function standing(score, { counts }) {
  if (!score) return "The model is busy.";
  if (!score.rows) return "The model has no such key.";
  const errors = known(score.rmse)
    ? `Its recent RMSE is ${number(score.rmse)}, which ranks ${count(score.rank)} of ${count(counts.count)}, counted from the worst.`
    : counts.absorbed
      ? "It has no recent score."
      : "That is too few to score it, and its own fit may still be wild.";
  return `It has had ${counted(score.rows, "row")}. ${errors}`;
}

function ownFit({ found, errors, shown }, { counts }) {
  const pooled = shown.some((one) => known(one.pooled));
  const titles = ["Coefficient", "This key", "", ...(pooled ? [counts.absorbed ? "Mean of the keys" : "Pooled"] : [])];
  const rows = shown.map((one) => [one.name, ...estimateCells(one), ...(pooled ? [number(one.pooled)] : [])]);
  const notes = [
    counts.absorbed && "Only the intercept is the key's own.",
    shown.some(({ now }) => known(now[1])) && bandsNote(errors),
    (found > shown.length || choices.find.trim()) && `These are ${count(shown.length)} of its coefficients; the search for a feature chooses others.`,
  ];
  return [element("div", "scrolls", table(titles, rows)), element("p", "note", notes.filter(Boolean).join(" "))];
}
