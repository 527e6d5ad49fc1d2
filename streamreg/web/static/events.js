// What has happened to the run, as a list and as marks for the charts.

import { byId, element, update } from "./dom.js";
import { count, moment, number, sentence, signed } from "./format.js";

const KINDS = {
  drift: { title: "Drift", tone: "warning", words: drift },
  level: { title: "Change of level or unit", tone: "warning", words: level },
  warning: { title: "Warning", tone: "warning" },
  problem: { title: "Unhealthy", tone: "bad" },
  recovery: { title: "Healthy again", tone: "good" },
  restart: { title: "Restart", tone: "plain" },
  takeover: { title: "Takeover", tone: "plain" },
  rollback: { title: "Rollback", tone: "plain" },
};

const kindOf = ({ kind }) => KINDS[kind] ?? { title: kind, tone: "plain" };

function drift({ row, shift, moved }) {
  const moves = moved.map(([feature, before, after]) => `${feature} ${number(before, 3)} → ${number(after, 3)}`);
  const most = moves.length ? ` The coefficients that moved most: ${moves.join(", ")}.` : "";
  return `At row ${count(row)} the prediction for an average row moved by ${signed(shift, 3)}.${most}`;
}

function level({ column, low, high, level, place }) {
  return `${column} lay between ${number(low)} and ${number(high)}, and is now about ${number(level)}. It is learned so from ${place} on.`;
}

export function marksOf(events) {
  return events.map((event) => ({ time: event.time, kind: kindOf(event).tone, title: kindOf(event).title }));
}

export function drawEvents({ events, keys }) {
  byId("events").hidden = !events.length;
  const item = (event) => {
    const { title, tone, words } = kindOf(event);
    const whose = keys && event.kind === "drift" ? " of the pooled model" : "";
    const text = words ? words(event.facts) : event.text && sentence(event.text);
    const parts = [element("time", "", moment(event.time)), element("b", tone, title + whose), element("span", "", text)];
    return element("li", { "data-id": event.time }, ...parts);
  };
  update(byId("event-list"), ...events.toReversed().map(item));
}
