// The model's errors: over time beside two naive predictions, and row by row.

import { lines, scatter } from "./charts.js";
import { byId, update } from "./dom.js";
import { apart, known, number } from "./format.js";

/** The R² of another prediction of the same rows: 1 − R² goes as the squared error. */
function r2Of(rmse, modelRmse, modelR2) {
  if (rmse === null || modelR2 === null || !modelRmse || modelR2 > 1 - 1e-12) return null;
  return 1 - (1 - modelR2) * (rmse / modelRmse) ** 2;
}

export function drawScores(data) {
  const { history, marks, recent, total, keys } = data;
  const nothing = whyNoHistory(data);
  const beside = (model, naive) => [
    { name: "Model", kind: "model", values: model },
    { name: "Running mean", kind: "mean", values: history.mean_rmse.map(naive) },
    { name: "Last target", kind: "last", values: history.last_rmse.map(naive) },
  ];
  const asR2 = (rmse, i) => r2Of(rmse, history.rmse[i], history.r2[i]);
  const noR2 = history.rmse.some(known) ? "R² is not defined for these rows" : nothing;
  lines(byId("rmse"), history.time, beside(history.rmse, (rmse) => rmse), { include: [0], marks, nothing });
  lines(byId("r2"), history.time, beside(history.r2, asR2), { include: [0, 1], floor: -2, marks, nothing: noR2 });
  for (const note of document.querySelectorAll(".window")) {
    update(note, `test-then-train, over ${data.window}${keys ? " of all keys" : ""}`);
  }

  const noRows = total.n ? whyNoRows(data) : nothing;
  drawResiduals(byId("residuals"), recent, noRows);
  const options = { ...described(recent), titles: ["actual", "predicted"], diagonal: true, nothing: noRows };
  scatter(byId("agreement"), recent.actual, recent.predicted, options);
}

export function whyNoHistory({ rows, total, role, written }) {
  if (!rows) return "No rows yet";
  if (role === "serving" && !written) return "A saved model has no history";
  return total.n ? "No history yet" : "Warming up";
}

export function whyNoRows({ spark }) {
  return spark ? "Spark sends rows here only with --predictions" : "No row has been scored since this process began";
}

export function drawResiduals(figure, recent, nothing) {
  const { actual, predicted } = recent;
  const ages = actual.map((_, i) => i + 1 - actual.length);
  const residuals = actual.map((value, i) => value - predicted[i]);
  scatter(figure, ages, residuals, { ...described(recent), titles: ["rows, counted from the latest", "residual"], nothing });
}

function described({ actual, predicted, places, keys }) {
  const describe = (i) => {
    const [real, said] = actual[i] === predicted[i] ? [number(actual[i]), number(actual[i])] : apart(actual[i], predicted[i]);
    const figures = [`Actual: ${real}`, `Predicted: ${said}`, `Residual: ${number(actual[i] - predicted[i])}`];
    return [places[i], ...(keys ? [`Key: ${keys[i]}`] : []), ...figures].join("\n");
  };
  return { ids: places, describe };
}
