// The row of headline figures.

import { byId, element, update } from "./dom.js";
import { count, counted, moment, number, percent } from "./format.js";

export function drawTiles(data) {
  const { rows, unlabelled, rejected, rolling, total, labels, coverage, keys, ignored, learned } = data;
  const leftOut = ignored.reduce((sum, [, n]) => sum + n, 0);
  const share = rejected / (rows + unlabelled + rejected + leftOut + (labels?.pending ?? 0));
  const tiles = [
    ["Rolling RMSE", number(rolling.rmse), `${number(total.rmse)} over all rows`],
    ["Rolling R²", number(rolling.r2), `${number(total.r2)} over all rows`],
    ["Rows learned", count(rows), learned.time ? `the last at ${moment(learned.time)}` : ""],
    ...(data.role === "leader" ? flow(data) : []),
    ["Rejected", count(rejected), rejected ? `${number(100 * share, share > 0.99 ? 4 : 2)}% of records` : "records"],
    leftOut && ["Left out", count(leftOut), "sound records"],
    unlabelled && ["Unlabelled", count(unlabelled), data.horizons ? "asked for a forecast" : "records with no target"],
    labels && ["Awaiting a label", count(labels.pending), `${counted(labels.early, "label")} without a row`],
    keys && ["Keys", count(keys.counts.count), `values of ${keys.column}`],
    coverage && [`${Math.round(100 * coverage.level)}% coverage`, percent(coverage.rolling), `${percent(coverage.total)} over all rows`],
    data.adaptive && ["Drift events", count(data.drifts), latestDrift(data)],
  ];
  const tile = ([name, value, note]) =>
    element("div", { "data-id": name }, element("dt", "", name), element("dd", "value", value), element("dd", "note", note));
  update(byId("tiles"), ...tiles.filter(Boolean).map(tile));
}

function flow({ rate, ending, lag, progress }) {
  return [
    ["Throughput", number(rate, 3), ending ? "rows a second, overall" : "rows a second"],
    lag === null && progress !== null
      ? ["Progress", `${Math.floor(100 * progress)}%`, "of the input"]
      : ["Lag", count(lag), "records waiting"],
  ];
}

function latestDrift({ events, drifts }) {
  const latest = events.findLast(({ kind }) => kind === "drift");
  return latest && drifts ? `the last at ${moment(latest.time)}` : drifts ? "" : "none so far";
}
