// What became of the records: how fast they come, what waits, and what was not learned and why.

import { lines } from "./charts.js";
import { byId, element, table, update } from "./dom.js";
import { count, moment } from "./format.js";

const JOIN_FATES = {
  joined: "Rows that met their label",
  pending: "Rows that wait for a label",
  expired: "Rows whose label did not come within --label-timeout",
  evicted: "Rows dropped at --max-pending",
  repeated: "Rows with the id of an earlier row",
  early: "Labels that wait for their row",
  duplicate: "Labels with the id of an earlier label",
  late: "Labels that came after their row was dropped",
  unmatched: "Labels whose row never came",
};

export function drawRecords(data) {
  const { history, marks, labels } = data;
  const chart = (id, name, kind, values, nothing) =>
    lines(byId(id), history.time, [{ name, kind, values }], { include: [0], marks, nothing });
  chart("throughput", "Rows a second", "model", history.row_rate, "Measuring");
  chart("lag", "Records waiting", "model", history.lag, data.role === "leader" ? "This source reports no lag" : "No lag is known");
  chart("rejects", "Rejects a second", "bad", history.reject_rate, "Measuring");
  byId("join").hidden = !labels;
  if (labels) update(byId("join-counts"), counts(Object.entries(labels).map(([fate, n]) => [JOIN_FATES[fate] ?? fate, n])));
  drawRejected(data);
  drawLeftOut(data);
}

function counts(items) {
  return element("ul", "counts", ...items.map(([name, n]) => element("li", "", element("span", "", name), element("b", "", count(n)))));
}

function drawRejected({ rejects }) {
  byId("rejected").hidden = !rejects.length;
  const reason = ({ reason, count: n, examples }, place) => {
    const rows = examples.map(({ time, place, detail, record }) => [moment(time), place, detail, element("code", "", record)]);
    const summary = element("summary", "", element("span", "", reason), element("b", "", count(n)));
    const body = rows.length ? table(["Seen", "Where", "What is wrong", "The record"], rows) : element("p", "note", "No example was kept.");
    return element("details", { "data-id": reason, ...(place < 3 && { open: "" }) }, summary, body);
  };
  update(byId("reasons"), ...rejects.map(reason));
}

function drawLeftOut({ ignored, overflow }) {
  const items = [...ignored, ...overflow.map(([column, n]) => [`learned as ${column}=<other>, past --max-categories`, n])];
  byId("left-out").hidden = !items.length;
  update(byId("left-out-counts"), counts(items));
}
