// Connects the controls, the server's answers and the panels.

import { choices, choose, readChoices } from "./choices.js";
import { drawCoefficients } from "./coefficients.js";
import { Connection } from "./connection.js";
import { byId, dropSelection, update } from "./dom.js";
import { drawEvents, marksOf } from "./events.js";
import { drawForecast } from "./forecast.js";
import { drawKeys } from "./keys.js";
import { drawRecords } from "./records.js";
import { drawScores } from "./scores.js";
import { drawStatus } from "./status.js";
import { drawTiles } from "./tiles.js";

const PANELS = [drawHeader, drawTiles, drawForecast, drawScores, drawEvents, drawKeys, drawCoefficients, drawRecords];

let latest = null;

const connection = new Connection((outcome) => {
  latest = outcome.data ?? latest;
  drawStatus(latest, outcome);
  if (outcome.data && !document.hidden) draw();
  // These need the server. The range does not, as the last answer holds the whole history.
  for (const control of document.querySelectorAll("main fieldset, #target")) control.disabled = !outcome.data || Boolean(latest.ending);
});

function draw() {
  if (!latest) return;
  const times = latest.history.time;
  const first = times.findIndex((time) => time >= times.at(-1) - choices.span);
  const inRange = (values) => values.slice(Math.max(0, first));
  const history = Object.fromEntries(Object.entries(latest.history).map(([name, values]) => [name, inRange(values)]));
  const data = { ...latest, history, inRange, marks: marksOf(latest.events) };
  // Only the process that learns sees rows, and a saved model has no history.
  for (const part of document.querySelectorAll(".of-rows")) part.hidden = latest.role !== "leader";
  for (const part of document.querySelectorAll(".of-history")) part.hidden = !times.length;
  for (const panel of PANELS) panel(data);
}

function drawHeader({ name, targets, target }) {
  update(byId("target"), ...targets.map((text, i) => new Option(text, i)));
  if (byId("target").selectedIndex !== target) byId("target").selectedIndex = target;
  byId("target").hidden = targets.length < 2;
  update(byId("name"), name ?? "streamreg");
  update(byId("predicting"), `predicting ${targets[target]}`);
  document.title = `${name ?? targets[target]} · streamreg`;
}

function change(changes) {
  dropSelection();
  choose(changes);
  if (latest?.ending) draw();
  connection.askNow();
}

function followAddress() {
  readChoices();
  for (const name of ["span", "find", "find_key"]) byId(name).value = choices[name];
  connection.askNow();
}

for (const name of ["target", "span"]) byId(name).onchange = () => change({ [name]: byId(name).value });
byId("find").oninput = () => change({ find: byId("find").value, page: "0" });
byId("find_key").oninput = () => change({ find_key: byId("find_key").value });
byId("previous").onclick = () => change({ page: String(latest.coefficients.page - 1) });
byId("next").onclick = () => change({ page: String(latest.coefficients.page + 1) });
byId("close-key").onclick = () => change({ key: null });
byId("login").onsubmit = (event) => {
  event.preventDefault();
  connection.logIn(byId("token").value.trim());
  byId("token").value = "";
};
addEventListener("click", ({ target }) => {
  const { key, panel } = target.closest("button")?.dataset ?? {};
  if (key !== undefined) change({ key });
  if (panel) byId(panel).scrollIntoView();
});
addEventListener("resize", draw);
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  draw();
  connection.askNow();
});
followAddress();
