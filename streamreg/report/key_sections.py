"""The keys of a model that has a fit, or an intercept, for each."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamreg.models.keyed.table import KeyTable
from streamreg.models.protocol import absorbs, estimator_of, is_forecaster
from streamreg.plots.canvas import figure, printable
from streamreg.report import markup
from streamreg.report.subject import Subject

MOST_KEYS = 10
FEATURES_BESIDE_KEYS, FEATURES_SPREAD = 3, 11


def keys(subject: Subject) -> Iterator[str]:
    estimator = estimator_of(subject.model)
    yield markup.heading(3, "Keys")
    if overflow := estimator.overflow:
        fate = "were not learned" if absorbs(subject.model) else "trained only the pooled model"
        yield markup.warning(f"{overflow:,} rows {fate}, as there was no room for their key.")
    if absorbs(subject.model):
        yield from _intercepts(estimator._key_table())
        return
    table = None if is_forecaster(subject.model) else estimator._key_table()
    worst = estimator.worst(MOST_KEYS)
    units = "all the targets" if subject.target is not None else printable(subject.fitted_name)
    yield markup.lead(
        f"{len(estimator.models):,} keys have a model of their own"
        + f", and {estimator.expired:,} have expired" * bool(estimator.expired)
        + f". These have lately had the largest test-then-train errors in {units}." * bool(worst)
        + "." * (not worst)
    )
    titles = ["worst keys", "rows", "recent RMSE"]
    cells = [[score.key, f"{score.rows:,}", figure(score.rmse)] for score in worst]
    if table:
        places = _columns(subject, table, FEATURES_BESIDE_KEYS)
        titles += places
        for row, score in zip(cells, worst, strict=True):
            own = table.coef[subject.column, table.keys.index(score.key)]
            row += [figure(own[place], 4, 1) for place in places.values()]
    if cells:
        yield markup.table("Worst keys", titles, cells, names=range(3, len(titles)))
    if table and len(table.keys) > 1:
        yield markup.lead("The keys' own coefficients spread as follows.")
        cells = []
        for name, place in _columns(subject, table, FEATURES_SPREAD).items():
            values = table.coef[subject.column, :, place]
            ends = np.nanquantile(values, [0, 0.25, 0.5, 0.75, 1])
            cells.append([name, *(figure(end, 4, np.ptp(ends) / 100) for end in ends)])
        titles = ["", "lowest", "lower quartile", "median", "upper quartile", "highest"]
        yield markup.table("The keys' coefficients", titles, cells)


def _columns(subject: Subject, table: KeyTable, count: int) -> dict[str, int]:
    """The places in `table` of the intercept and of the leading features."""
    leading = subject.ranked[:count]
    return {"intercept": 0} | {str(name): 1 + table.features.index(name) for name in leading}


def _intercepts(table: KeyTable) -> Iterator[str]:
    assert table.stderr is not None
    effects, errors = table.coef[0, :, 0], table.stderr[0, :, 0]
    order, half = np.argsort(-effects, kind="stable"), MOST_KEYS // 2
    cut = len(order) > MOST_KEYS
    yield markup.lead(
        f"{len(order):,} keys have an intercept of their own, and share the slopes."
        + f" These are the {half} highest and the {half} lowest." * cut
    )
    cells = [
        [
            table.keys[k],
            f"{table.rows[k]:,.0f}",
            figure(effects[k], 6, errors[k] / 10),
            figure(errors[k], 3),
        ]
        for k in ([*order[:half], *order[-half:]] if cut else order)
    ]
    yield markup.table(
        "The keys' intercepts", ["key", "rows", "intercept", "textbook stderr"], cells
    )
