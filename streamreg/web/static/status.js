// Says how the run stands, and in plain words what is wrong with it.

import { byId, element, update } from "./dom.js";
import { apart, count, counted, duration, known, moment, number, percent, sentence } from "./format.js";
import { farOff } from "./keys.js";

const QUIET_SECONDS = 60;
const REJECTS_IN_A_ROW = 10;
const REJECTED_SHARE = 0.1;
const FEWEST_SCORES = 30;
const IDLE_ROLES = {
  starting: ["Starting", "has not begun to learn"],
  standby: ["Standby", "stands by to take over"],
  serving: ["Serving", "only serves predictions"],
};

const notice = (tone, text, panel) => ({ tone, text, panel });

/** `data` is the last document that came, if any, and `outcome` that of the last request. */
export function drawStatus(data, outcome) {
  const [status, tone, headline] = state(data, outcome);
  const current = outcome.data || data?.ending;
  const findings = current ? [manyRejects, lostLabels, badKey, losesToNaive, losesToSeason].map((find) => find(data)) : [];
  // A screen reader announces it whenever it is set, and it must not stand still for a selection.
  if (byId("status").textContent !== status) byId("status").textContent = status;
  byId("status").className = `status ${tone}`;
  update(byId("notices"), ...[headline, ...findings].filter(Boolean).map(noticeElement));
  byId("login").hidden = !outcome.refused;
  document.querySelector("main").classList.toggle("stale", !current);
}

function noticeElement({ tone, text, panel }) {
  return element("p", `notice ${tone}`, text, panel && element("button", { class: "link", "data-panel": panel }, "Show"));
}

/** The status, its tone, and a notice if it needs one. */
function state(data, { failure, refused, tried }) {
  const said = (status, tone, text, panel) => [status, tone, notice(tone, text, panel)];
  if (refused) return said("Login needed", "bad", tried ? "The server refuses that token." : "The server's token has changed.");
  if (data?.ending) {
    const { time, read_all, failure } = data.ending;
    if (failure) return said("Failed", "bad", `The run failed at ${moment(time)}: ${failure}`);
    const how = read_all ? "reached the end of its input" : "was stopped";
    return said("Finished", "", `The run ${how} at ${moment(time)}. These are its final figures.`);
  }
  if (failure) return said("Disconnected", "bad", `${failure}${data ? ` These figures are from ${moment(data.now)}.` : ""} Trying again.`);
  const { role, problem, learned, rows, now } = data;
  if (role !== "leader") return following(data);
  if (problem) return said("Unhealthy", "bad", `${sentence(problem)} ${lastRow(data)}`, learned.rejected && "rejected");
  const quiet = now - (learned.time ?? data.began) >= QUIET_SECONDS;
  if (learned.rejected >= (rows && !quiet ? REJECTS_IN_A_ROW : 1) && !(learned.unlabelled > learned.rejected)) {
    return said("Not learning", "bad", `${lastRow(data)} ${recordsSince(data)}`, "rejected");
  }
  if (!quiet) return rows ? ["Live", "good"] : ["Waiting for rows", ""];
  const records = recordsSince(data);
  return said(records ? "Not learning" : "Idle", "warning", `${lastRow(data)} ${records || "No record has come since."}`);
}

function following(data) {
  const { role, problem, written, now } = data;
  const [status, what] = IDLE_ROLES[role];
  const figures = written ? `Its figures were saved at ${moment(written)}, ${duration(now - written)} ago.` : "";
  const parts = [problem && sentence(problem), `This process ${what}.`, figures, data.learned.time && lastRow(data)];
  const tone = problem ? "bad" : "";
  return [status, tone, notice(tone, parts.filter(Boolean).join(" "))];
}

function lastRow({ learned, now, began }) {
  if (learned.time) return `The last row was learned at ${moment(learned.time)}, ${duration(now - learned.time)} ago.`;
  return `No row has been learned since this process began, at ${moment(began)}.`;
}

function recordsSince({ learned: { rejected, unlabelled, ignored }, labels }) {
  const were = (n) => `${counted(n, "record")} ${n === 1 ? "was" : "were"}`;
  const fates = [rejected && `${were(rejected)} rejected`, unlabelled && `${counted(unlabelled, "record")} had no target`, ignored && `${were(ignored)} left out`];
  const since = fates.some(Boolean) && `Since then ${fates.filter(Boolean).join(", and ")}.`;
  const waiting = labels?.pending + labels?.early > 0 && `In the join wait ${counted(labels.pending, "row")} and ${counted(labels.early, "label")}.`;
  return [since, waiting].filter(Boolean).join(" ");
}

function manyRejects({ last_minute: { rows, rejected }, learned }) {
  const share = rejected / (rows + rejected);
  if (rejected < REJECTS_IN_A_ROW || share < REJECTED_SHARE || learned.rejected >= REJECTS_IN_A_ROW) return null;
  return notice("warning", `In the last minute ${counted(rejected, "record")} were rejected, beside ${count(rows)} learned.`, "rejected");
}

function lostLabels({ labels }) {
  const lost = labels ? labels.expired + labels.evicted : 0;
  if (!lost || lost < REJECTED_SHARE * (lost + labels.joined)) return null;
  return notice("warning", `${percent(lost / (lost + labels.joined))} of the rows that left the join had no label, and were not learned.`, "join");
}

function badKey({ keys }) {
  if (!keys?.listing) return null;
  const worst = [...keys.counts.worst, ...keys.listing.shown].find((score) => farOff(score, keys));
  if (!worst) return null;
  return notice("warning", `The errors of ${keys.column} ${worst.key} are far above the others: its RMSE is ${number(worst.rmse)}, and the median key's ${number(keys.listing.median)}.`, "keys");
}

function losesToNaive({ rolling: { n, rmse, last_rmse, mean_rmse }, targets, target, horizons }) {
  const best = Math.min(...[last_rmse, mean_rmse].filter(known));
  if (n < FEWEST_SCORES || !(best < rmse)) return null;
  const [ours, theirs] = apart(rmse, best);
  const lag = `The target follows its own past, which a feature such as lag(${targets[target]},1) can capture.`;
  const stale = "Either its features tell little, or something has changed; the residuals show since when.";
  const [naive, cause] = best === last_rmse ? ["repeating the last target", horizons ? "" : lag] : ["predicting the running mean", stale];
  return notice("warning", `The model loses to ${naive}: its rolling RMSE is ${ours}, against ${theirs}. ${cause}`);
}

function losesToSeason({ horizons }) {
  const lost = (horizons ?? []).filter(({ n, rmse, naive_rmse }) => n >= FEWEST_SCORES && naive_rmse < rmse);
  if (!lost.length) return null;
  const [{ horizon, rmse, naive_rmse }] = lost;
  const [ours, theirs] = apart(rmse, naive_rmse);
  const where = `${count(lost.length)} of ${counted(horizons.length, "horizon")}`;
  return notice("warning", `The model loses to repeating the last season at ${where}. At ${counted(horizon, "step")} ahead its RMSE is ${ours}, against ${theirs}.`);
}
