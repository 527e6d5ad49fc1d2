"""A model's table and pictures as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np

from streamreg.metrics.sample import Sample
from streamreg.models.protocol import is_exact, is_keyed, pooled_of
from streamreg.plots import fits, rows
from streamreg.plots.markup import SMALL, WIDE, document, grid, table, text

MOST_PICTURES = 12
MOST_WEIGHTS = 200
# A path costs O(D³) for each of its points.
MOST_IN_PATH = 500


def page(
    title: str,
    model: Any,
    targets: Sequence[Any],
    run: Sample | None,
    held_out: Sample | None = None,
) -> str:
    """`run` is the sample of the stream that was learned, and `held_out` that of other rows."""
    parts = [f"<h1>{escape(title)}</h1>", text(f"{model!r}, with n = {model.n:,}.")]
    several = list(model.intercept) if isinstance(model.intercept, Mapping) else []
    for target in several or [None]:
        name = next(iter(targets), None) if target is None else target
        parts.append(f"<h2>{'Fit' if name is None else 'Target ' + escape(str(name))}</h2>")
        parts += _sections(model, target, run, held_out)
    return document(title, parts)


def _sections(
    model: Any, target: Any, run: Sample | None, held_out: Sample | None
) -> Iterator[str]:
    def own(result: Any) -> Any:
        return result if target is None else result[target]

    if is_keyed(model):
        model = pooled_of(model)
        yield text("The coefficients are those of the pooled model, over the rows of all keys.")
    exact = is_exact(model) and model.n > 0
    weights = own(model.weights)
    sizes = np.abs(list(weights.values())) * (fits.spreads(model) if exact else 1.0)
    names = list(weights)
    ranked = [names[k] for k in np.argsort(-sizes, kind="stable")]

    yield "<h3>Coefficients</h3>"
    if exact:
        yield f'<div class="table">{own(model.summary())._repr_html_()}</div>'
    else:
        cells = [[name, f"{weights[name]:.6g}"] for name in ranked[:MOST_WEIGHTS]]
        yield table(["", "coef"], [[fits.INTERCEPT, f"{own(model.intercept):.6g}"], *cells])
        yield text(f"{_share(len(cells), len(ranked))}Only an exact model has standard errors.")

    if held_out:
        yield "<h3>Scores on the given files</h3>"
        yield text("The model predicted these rows, and learned none of them.")
        yield from _scores(held_out, target)
    if run and run.total and run.total.n:
        yield "<h3>Scores along the stream</h3>"
        yield text("Test-then-train: each row was predicted before it was learned.")
        yield from _scores(run, target)
    sample = held_out or run
    if sample and len(sample.scored().row):
        yield from _residuals(sample, target, "the given files" if held_out else "the stream")
    else:
        yield text(
            "No scored rows were kept with this model. To see residuals, give a data file: "
            "streamreg report MODEL FILE"
        )
    if run and _has_curves(run):
        kept = {*run.feature_names}
        shown = [name for name in ranked if name in kept][: MOST_PICTURES - 1]
        yield "<h3>Coefficients along the stream</h3>"
        yield text(f"{_share(len(shown), len(ranked))}The first swings may run off the scale.")
        draw = partial(fits.coefficients, run, target=target)
        pictures = {f"Coefficient of {n}": partial(draw, [n]) for n in [fits.INTERCEPT, *shown]}
        yield grid(SMALL, pictures)
    if exact and len(ranked) > MOST_IN_PATH:
        yield text(f"Regularisation paths are left out past {MOST_IN_PATH} features.")
    elif exact and ranked:
        yield "<h3>Regularisation paths</h3>"
        yield text("The fit that each lasso (l1) or ridge (l2) penalty would give.")
        draw = partial(fits.regularization_path, model, target=target)
        yield grid(WIDE, {"Lasso path": partial(draw, "l1"), "Ridge path": partial(draw, "l2")})


def _scores(sample: Sample, target: Any) -> Iterator[str]:
    assert sample.total
    cells = []
    for name, scores in ("all rows", sample.total), ("latest rows", sample.history[-1].rolling):
        if scores.per_target:
            scores = scores.per_target[sample.target_names.index(target)]
        figures = scores.rmse, scores.mae, scores.r2, scores.mean_rmse, scores.last_rmse
        cells.append([name, f"{scores.n:,}", *("" if v is None else f"{v:.4g}" for v in figures)])
    titles = ["", "rows", "RMSE", "MAE", "R²", "RMSE of running mean", "RMSE of last target"]
    yield table(titles, cells)
    if _has_curves(sample):
        draw = partial(fits.rolling_metrics, sample, target=target)
        yield grid(WIDE, {"Rolling RMSE": partial(draw, "rmse"), "Rolling R²": partial(draw, "r2")})


def _residuals(sample: Sample, target: Any, origin: str) -> Iterator[str]:
    scored = sample.scored()
    yield "<h3>Residuals</h3>"
    yield text(
        f"Actual less predicted, for {len(scored.row):,} of the {sample.rows:,} rows of {origin}. "
        f"Orange marks the median, which should stay near 0."
    )
    actual = partial(rows.predicted_vs_actual, sample, target=target)
    in_time = partial(rows.residuals_over_time, sample, target=target)
    yield grid(WIDE, {"Predicted against actual": actual, "Residuals over time": in_time})
    draw = partial(rows.residuals, sample, target=target)
    names = list(scored.inputs)[: MOST_PICTURES - 1]
    pictures = {f"Residuals against {name}": partial(draw, name) for name in names}
    yield grid(SMALL, {"Residuals against the prediction": draw, **pictures})
    if len(names) < len(scored.inputs):
        yield text(f"These are the first {len(names)} inputs; streamreg.plots draws the others.")


def _has_curves(sample: Sample) -> bool:
    points = sum(point.rolling.n > 0 for point in sample.history)
    return bool(points > 2 and sample.total and sample.total.n > 2 * fits.FEWEST_SCORED)


def _share(shown: int, count: int) -> str:
    return f"The {shown:,} largest of {count:,}. " if shown < count else ""
