// A forecaster's panels: what lies ahead, and its errors at each horizon.

import { DATES, STEPS } from "./axes.js";
import { lines } from "./charts.js";
import { byId, update } from "./dom.js";

export function drawForecast({ forecast, horizons, keys }) {
  byId("outlook").hidden = byId("by-horizon").hidden = !horizons;
  if (!horizons) return;
  const { key = null, past = [], actual = [], ahead = [], mean = [], low = [], high = [] } = forecast ?? {};
  const notes = [ahead.length ? "with its 95% band" : "none yet: send records with a future time and no target", "times in UTC"];
  update(byId("forecast-note"), [...(key === null ? [] : [`of ${keys.column} ${key}`]), ...notes].join(", "));
  // The forecast starts at the last actual value, so that the two lines meet.
  const after = (values) => [...actual.map((value, i) => (i === actual.length - 1 && ahead.length ? value : null)), ...values];
  const series = [
    { name: "Actual", kind: "last", values: [...actual, ...ahead.map(() => null)] },
    { name: "Forecast", kind: "model", values: after(mean), low: after(low), high: after(high) },
  ];
  lines(byId("forecast"), [...past, ...ahead], series, { along: DATES, include: [...low, ...high], nothing: "No rows yet" });
  const of = (field) => horizons.map((score) => score[field]);
  const [least, most] = [Math.min, Math.max].map((pick) => (100 * pick(...of("coverage"))).toFixed(1));
  update(byId("horizons-note"), horizons.length > 0 && `in steps ahead${keys ? ", over all keys" : ""}; 95% bands covered ${least}–${most}%`);
  const scores = [
    { name: "Model", kind: "model", values: of("rmse") },
    { name: "Seasonal naive", kind: "mean", values: of("naive_rmse") },
  ];
  lines(byId("horizons"), of("horizon"), scores, { along: STEPS, include: [0], nothing: "Scores begin after two seasons" });
}
