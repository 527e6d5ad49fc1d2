// Asks for dashboard.json once a second, and draws it.

import { clock, DATES, element, empty, lines, number, scatter, STEPS } from "./charts.js";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 8000;

const byId = (id) => document.getElementById(id);
const count = (value) => (Number.isFinite(value) ? Math.round(value).toLocaleString("en-US") : "–");

let latest = null;
let page = 0;
let asked = 0;
let timer;

async function refresh() {
  clearTimeout(timer);
  const turn = ++asked;
  const { data, failure } = await load();
  if (turn !== asked) return;
  timer = setTimeout(() => document.hidden || refresh(), PERIOD_MS);
  latest = data ?? latest;
  showHealth(failure);
  if (data) draw();
}

async function load() {
  // Built from the origin, since fetch refuses an address that came with a login in it.
  const url = new URL("dashboard.json", location.origin + location.pathname);
  const [target, span, find] = ["target", "span", "find"].map((id) => byId(id).value);
  url.search = new URLSearchParams({ target: target || 0, span, find, page });
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) return { data: await response.json() };
    return { failure: `The server answers ${response.status} ${response.statusText}.` };
  } catch {
    return { failure: "The server does not answer; the run may have ended." };
  }
}

function showHealth(failure) {
  const since = latest ? ` These figures are from ${clock(latest.history.time.at(-1))}.` : "";
  const [status, kind, alert] = failure
    ? ["Disconnected", "bad", `${failure}${since} Trying again.`]
    : latest.problem
      ? ["Unhealthy", "bad", `Unhealthy: ${latest.problem}`]
      : [latest.rows ? "Live" : "Waiting for rows", latest.rows ? "good" : "", ""];
  // A screen reader announces these whenever they are set.
  if (byId("status").textContent !== status) byId("status").textContent = status;
  if (byId("alert").textContent !== alert) byId("alert").textContent = alert;
  byId("status").className = `status ${kind}`;
  byId("alert").hidden = !alert;
  document.querySelector("main").classList.toggle("stale", Boolean(failure));
}

function draw() {
  if (!latest) return;
  drawHeader(latest);
  drawTiles(latest);
  drawForecast(latest);
  drawScores(latest);
  drawDrift(latest);
  drawCoefficients(latest);
  drawFlow(latest);
}

function drawHeader({ targets, target, window }) {
  const menu = byId("target");
  if (String([...menu.options].map((option) => option.textContent)) !== String(targets)) {
    menu.replaceChildren(...targets.map((name, i) => new Option(name, i, false, i === target)));
  }
  menu.hidden = targets.length < 2;
  byId("predicting").textContent = `predicting ${targets[target]}`;
  document.title = `${targets[target]} · streamreg`;
  for (const note of document.querySelectorAll(".window")) note.textContent = `test-then-train, over ${window}`;
}

/** How fast a count grew up to each point. */
function rates(times, counts) {
  return counts.map((now, i) => (i ? (now - counts[i - 1]) / (times[i] - times[i - 1]) : null));
}

function drawTiles({ rows, unlabelled, rejected, lag, progress, rolling, total, history, coverage, drift }) {
  const rate = rates(history.time, history.rows).at(-1);
  const share = rejected ? `${number((100 * rejected) / (rows + unlabelled + rejected), 2)}% of records` : "records";
  const tiles = [
    ["Rolling RMSE", number(rolling.rmse), `${number(total.rmse)} over all rows`],
    ["Rolling R²", number(rolling.r2), `${number(total.r2)} over all rows`],
    ["Rows learned", count(rows), `${count(unlabelled)} unlabelled`],
    ["Throughput", number(rate, 3), "rows a second"],
    lag === null && progress !== null
      ? ["Progress", `${Math.floor(100 * progress)}%`, "of the input"]
      : ["Lag", count(lag), "records waiting"],
    ["Rejected", count(rejected), share],
  ];
  if (coverage) {
    const percent = (part) => `${(100 * part).toFixed(1)}%`;
    const name = `${Math.round(100 * coverage.level)}% coverage`;
    tiles.push([name, percent(coverage.rolling), `${percent(coverage.total)} over all rows`]);
    tiles.push(["Drift events", count(drift?.number ?? 0), drift ? `latest at row ${count(drift.row)}` : "none so far"]);
  }
  byId("tiles").replaceChildren(
    ...tiles.map(([name, value, note]) =>
      element("div", "", element("dt", "", name), element("dd", "value", value), element("dd", "note", note)),
    ),
  );
}

/** The R² of another prediction of the same rows: 1 − R² goes as the squared error. */
function r2Of(rmse, model) {
  if (rmse === null || model.r2 === null || !model.rmse || model.r2 > 1 - 1e-12) return null;
  return 1 - (1 - model.r2) * (rmse / model.rmse) ** 2;
}

function drawScores({ rows, history: { time, scores }, actual, predicted }) {
  const nothing = rows ? "Scores begin after the warm-up" : "No rows yet";
  const beside = (model, naive) =>
    [
      ["Model", "model", scores.map(model)],
      ["Running mean", "mean", scores.map((s) => naive(s.mean_rmse, s))],
      ["Last target", "last", scores.map((s) => naive(s.last_rmse, s))],
    ].map(([name, kind, values]) => ({ name, kind, values }));
  lines(byId("rmse"), time, beside((s) => s.rmse, (rmse) => rmse), { include: [0], nothing });
  const undefinedR2 = actual.length ? "R² is not defined for these rows" : nothing;
  lines(byId("r2"), time, beside((s) => s.r2, r2Of), { include: [0, 1], floor: -2, nothing: undefinedR2 });

  const ages = actual.map((_, i) => i + 1 - actual.length);
  const residuals = actual.map((value, i) => value - predicted[i]);
  scatter(byId("residuals"), ages, residuals, { titles: ["rows, counted from the latest", "residual"], nothing });
  scatter(byId("agreement"), actual, predicted, { titles: ["actual", "predicted"], diagonal: true, nothing });
}

function drawForecast({ forecast, horizons }) {
  byId("outlook").hidden = byId("by-horizon").hidden = !horizons;
  if (!horizons) return;
  const { key = null, past = [], actual = [], ahead = [], mean = [], low = [], high = [] } = forecast ?? {};
  const notes = [ahead.length ? "with its 95% band" : "none yet: send records with a future time and no target", "times in UTC"];
  byId("forecast-note").textContent = [...(key === null ? [] : [`of ${key}`]), ...notes].join(", ");
  // The forecast starts at the last actual value, so that the two lines meet.
  const after = (values) => [...actual.map((value, i) => (i === actual.length - 1 ? value : null)), ...values];
  const series = [
    { name: "Actual", kind: "last", values: [...actual, ...ahead.map(() => null)] },
    { name: "Forecast", kind: "model", values: after(mean), low: after(low), high: after(high) },
  ];
  lines(byId("forecast"), [...past, ...ahead], series, { along: DATES, include: [...low, ...high], nothing: "No rows yet" });
  const of = (field) => horizons.map((score) => score[field]);
  const [least, most] = [Math.min, Math.max].map((pick) => (100 * pick(...of("coverage"))).toFixed(1));
  byId("horizons-note").textContent = horizons.length ? `in steps ahead; 95% bands covered ${least}–${most}%` : "";
  const scores = [
    { name: "Model", kind: "model", values: of("rmse") },
    { name: "Seasonal naive", kind: "mean", values: of("naive_rmse") },
  ];
  lines(byId("horizons"), of("horizon"), scores, { along: STEPS, include: [0], nothing: "Scores begin after two seasons" });
}

function drawDrift({ drift }) {
  byId("drift").hidden = !drift;
  if (!drift) return;
  byId("drift-row").textContent = `at row ${count(drift.row)}, with the coefficients that moved most`;
  const moves = drift.moved.map(({ feature, before, after }) => [String(feature), `${number(before)} → ${number(after)}`]);
  const shift = `${drift.shift > 0 ? "+" : ""}${number(drift.shift)}`;
  list(byId("moves"), [["Prediction for an average row", shift], ...moves]);
}

function list(parent, items) {
  parent.replaceChildren(
    ...items.map(([name, value]) =>
      element("li", "", Object.assign(element("span", "", name), { title: name }), element("b", "", value)),
    ),
  );
}

function drawCoefficients({ rows, total, history, coefficients: { found, first, shown, page: given } }) {
  page = given;
  byId("paging").hidden = found === shown.length && !byId("find").value && document.activeElement !== byId("find");
  byId("showing").textContent = found ? `${count(first + 1)}–${count(first + shown.length)} of ${count(found)}` : "";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + shown.length === found;
  const banded = shown.some(({ now }) => now[1] !== null);
  byId("bands").textContent = banded ? "with 95% confidence bands" : "";

  const panel = byId("coefficients");
  if (!shown.length) return empty(panel, rows ? "No feature has such a name" : "No rows yet");
  panel.replaceChildren(
    ...shown.map(({ name, now: [value, low, high] }) => {
      const margin = element("small", "", low === null ? "" : `± ${number((high - low) / 2, 2)}`);
      const heading = Object.assign(element("h3", "", name), { title: name });
      return element("div", "", heading, element("span", "value", number(value)), margin, element("figure", ""));
    }),
  );
  shown.forEach(({ history: path }, i) => {
    const [values, low, high] = [0, 1, 2].map((part) => path.map((point) => point[part]));
    const series = [{ name: "Value", kind: "model", values, low, high }];
    lines(panel.children[i].lastChild, history.time, series, { bare: true, nothing: total.n ? "No history is kept" : "Warming up" });
  });
}

function drawFlow({ history: { time, rows, lag, rejected }, fates }) {
  const chart = (id, name, kind, values, nothing) =>
    lines(byId(id), time, [{ name, kind, values }], { include: [0], nothing });
  chart("throughput", "Rows a second", "model", rates(time, rows), "Measuring");
  chart("lag", "Records waiting", "model", lag, "This source reports no lag");
  chart("rejects", "Rejects a second", "rejected", rates(time, rejected), "Measuring");
  list(byId("fates"), fates.map(([fate, n]) => [fate, count(n)]));
}

function turnTo(wanted) {
  page = Math.max(0, wanted);
  refresh();
}

byId("target").onchange = byId("span").onchange = refresh;
byId("find").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
