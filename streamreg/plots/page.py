"""A model's table and pictures as one HTML page that needs nothing else."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from streamreg.metrics.sample import Sample
from streamreg.plots import fits, rows

MOST_PICTURES = 12
MOST_WEIGHTS = 200
# A path costs O(D³) for each of its points.
MOST_IN_PATH = 500
WIDE, SMALL = (5.6, 3.3), (3.7, 2.6)

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
h3 { margin: 2rem 0 0 } p { color: #555; margin: .4rem 0 .8rem }
.table { overflow-x: auto } .table p { white-space: pre-wrap }
 table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e8e8e8;
  white-space: nowrap }
tbody th { text-align: left; font-weight: 500; white-space: normal;
  min-width: 8rem; max-width: 26rem }
.wide, .small { display: grid; gap: 1rem; margin: 1rem 0 } img { width: 100% }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)) }
.small { grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

Draw = Callable[..., object]


def page(
    title: str,
    model: Any,
    targets: Sequence[Any],
    run: Sample | None,
    held_out: Sample | None = None,
) -> str:
    """`run` is the sample of the stream that was learned, and `held_out` that of other rows."""
    parts = [f"<h1>{escape(title)}</h1>", _text(f"{model!r}, with n = {model.n:,}.")]
    several = list(model.intercept) if isinstance(model.intercept, Mapping) else []
    # Warnings would be of glyphs that matplotlib lacks, but the browser sets the text.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for target in several or [None]:
            name = next(iter(targets), None) if target is None else target
            parts.append(f"<h2>{'Fit' if name is None else 'Target ' + escape(str(name))}</h2>")
            parts += _sections(model, target, run, held_out)
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    )


def _sections(
    model: Any, target: Any, run: Sample | None, held_out: Sample | None
) -> Iterator[str]:
    def own(result: Any) -> Any:
        return result if target is None else result[target]

    estimator = getattr(model, "estimator", model)
    if hasattr(estimator, "pooled"):
        model = estimator = estimator.pooled
        yield _text("The coefficients are those of the pooled model, over the rows of all keys.")
    exact = hasattr(estimator, "path") and model.n > 0
    weights = own(model.weights)
    sizes = np.abs(list(weights.values())) * (fits.spreads(model) if exact else 1.0)
    names = list(weights)
    ranked = [names[k] for k in np.argsort(-sizes, kind="stable")]

    yield "<h3>Coefficients</h3>"
    if exact:
        yield f'<div class="table">{own(model.summary())._repr_html_()}</div>'
    else:
        cells = [[name, f"{weights[name]:.6g}"] for name in ranked[:MOST_WEIGHTS]]
        yield _table(["", "coef"], [[fits.INTERCEPT, f"{own(model.intercept):.6g}"], *cells])
        yield _text(f"{_share(len(cells), len(ranked))}Only an exact model has standard errors.")

    if held_out:
        yield "<h3>Scores on the given files</h3>"
        yield _text("The model predicted these rows, and learned none of them.")
        yield from _scores(held_out, target)
    if run and run.total and run.total.n:
        yield "<h3>Scores along the stream</h3>"
        yield _text("Test-then-train: each row was predicted before it was learned.")
        yield from _scores(run, target)
    sample = held_out or run
    if sample and len(sample.scored().row):
        yield from _residuals(sample, target, "the given files" if held_out else "the stream")
    else:
        yield _text(
            "No scored rows were kept with this model. To see residuals, give a data file: "
            "streamreg report MODEL FILE"
        )
    if run and _has_curves(run):
        kept = {*run.feature_names}
        shown = [name for name in ranked if name in kept][: MOST_PICTURES - 1]
        yield "<h3>Coefficients along the stream</h3>"
        yield _text(f"{_share(len(shown), len(ranked))}The first swings may run off the scale.")
        draw = partial(fits.coefficients, run, target=target)
        yield _grid(
            SMALL, {f"Coefficient of {n}": partial(draw, [n]) for n in [fits.INTERCEPT, *shown]}
        )
    if exact and len(ranked) > MOST_IN_PATH:
        yield _text(f"Regularisation paths are left out past {MOST_IN_PATH} features.")
    elif exact and ranked:
        yield "<h3>Regularisation paths</h3>"
        yield _text("The fit that each lasso (l1) or ridge (l2) penalty would give.")
        draw = partial(fits.regularization_path, model, target=target)
        yield _grid(WIDE, {"Lasso path": partial(draw, "l1"), "Ridge path": partial(draw, "l2")})


def _scores(sample: Sample, target: Any) -> Iterator[str]:
    assert sample.total
    cells = []
    for name, scores in ("all rows", sample.total), ("latest rows", sample.history[-1].rolling):
        if scores.per_target:
            scores = scores.per_target[sample.target_names.index(target)]
        figures = scores.rmse, scores.mae, scores.r2, scores.mean_rmse, scores.last_rmse
        cells.append([name, f"{scores.n:,}", *("" if v is None else f"{v:.4g}" for v in figures)])
    titles = ["", "rows", "RMSE", "MAE", "R²", "RMSE of running mean", "RMSE of last target"]
    yield _table(titles, cells)
    if _has_curves(sample):
        draw = partial(fits.rolling_metrics, sample, target=target)
        yield _grid(
            WIDE, {"Rolling RMSE": partial(draw, "rmse"), "Rolling R²": partial(draw, "r2")}
        )


def _residuals(sample: Sample, target: Any, origin: str) -> Iterator[str]:
    scored = sample.scored()
    yield "<h3>Residuals</h3>"
    yield _text(
        f"Actual less predicted, for {len(scored.row):,} of the {sample.rows:,} rows of {origin}. "
        f"Orange marks the median, which should stay near 0."
    )
    actual = partial(rows.predicted_vs_actual, sample, target=target)
    in_time = partial(rows.residuals_over_time, sample, target=target)
    yield _grid(WIDE, {"Predicted against actual": actual, "Residuals over time": in_time})
    draw = partial(rows.residuals, sample, target=target)
    names = list(scored.inputs)[: MOST_PICTURES - 1]
    pictures = {f"Residuals against {name}": partial(draw, name) for name in names}
    yield _grid(SMALL, {"Residuals against the prediction": draw, **pictures})
    if len(names) < len(scored.inputs):
        yield _text(f"These are the first {len(names)} inputs; streamreg.plots draws the others.")


def _has_curves(sample: Sample) -> bool:
    points = sum(point.rolling.n > 0 for point in sample.history)
    return bool(points > 2 and sample.total and sample.total.n > 2 * fits.FEWEST_SCORED)


def _share(shown: int, count: int) -> str:
    return f"The {shown:,} largest of {count:,}. " if shown < count else ""


def _text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(titles: list[str], cells: list[list[Any]]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    body = "".join(
        f"<tr><th>{escape(str(name))}</th>{''.join(f'<td>{cell}</td>' for cell in rest)}</tr>"
        for name, *rest in cells
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{table}</div>'


def _grid(size: tuple[float, float], pictures: Mapping[str, Draw]) -> str:
    images = "".join(_image(about, draw, size) for about, draw in pictures.items())
    return f'<div class="{"wide" if size == WIDE else "small"}">{images}</div>'


def _image(about: str, draw: Draw, size: tuple[float, float]) -> str:
    figure, svg = Figure(size, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(about)}" src="data:image/svg+xml;base64,{encoded}">'
