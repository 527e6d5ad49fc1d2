"""What is wrong with a fit, in plain words, with the cure for each fault."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamreg.metrics.snapshot import Scores
from streamreg.models.forecast.scores import HorizonScore
from streamreg.plots.canvas import figure, printable
from streamreg.report import checks
from streamreg.report.cures import Cure, Cures
from streamreg.report.residuals import Residuals

# The most that a naive forecast's RMSE may be, as a share of the model's, for it to win.
LAST_WINS, MEAN_WINS = 0.9, 0.8
# The share of a stream in which a model is still settling, if it is scored as it learns.
_SETTLING = 0.15


class Finding(NamedTuple):
    kind: str
    title: str
    evidence: str
    cure: Cure
    inputs: tuple[Any, ...] = ()
    """Those whose pictures show it."""


def of_residuals(
    rows: Residuals,
    cures: Cures,
    *,
    learning: bool,
    memory: float | None,
    fit_variance: float,
    adapts: bool,
) -> list[Finding]:
    """`learning` says that each row was predicted and then learned.

    For rows that came after all the learned ones, `memory` is how many rows the fit rests on.
    """
    rows = _settled(rows) if learning else rows
    if checks.are_rounding(rows):
        return []
    faults = checks.find_faults(rows, learning and cures.forgets, fit_variance)
    found = [
        Finding(
            "bend",
            f"The errors bend against {printable(bend.name)}.",
            f"A curve in it accounts for {bend.share:.0%} of their variance.",
            cures.bend(bend, rows.inputs[bend.name]),
            (bend.name,),
        )
        for bend in faults.bends
    ]
    count = int(rows.row[-1]) + 1
    cure = cures.forgetting(count) if memory is None else cures.learning_on(count)
    if (drift := faults.drift) and not (adapts and learning):
        moving = ["the level"] * drift.level + [
            f"the effect of {printable(n)}" for n in drift.slopes
        ]
        evidence = (
            f"Slow changes in {_listed(moving)} account for at least {drift.share:.0%} of the "
            "errors' variance."
        )
        found.append(Finding("drift", "The relation drifts along the stream.", evidence, cure))
    elif memory and (offset := checks.offset(rows.errors, memory, fit_variance)):
        side = "above" if offset > 0 else "below"
        evidence = f"The targets lie {figure(abs(offset), 3)} {side} the predictions on average."
        found.append(Finding("drift", "The level has moved since it was learned.", evidence, cure))
    if faults.correlation:
        evidence = f"Each error has a correlation of {faults.correlation:.2f} with the one before."
        title = "The errors are autocorrelated."
        found.append(Finding("autocorrelation", title, evidence, cures.lags(rows)))
    if faults.noise:
        found.append(_noise(faults.noise, cures.noise(faults.noise, rows)))
    return found


def of_scores(
    total: Scores,
    latest: Scores,
    last_rmse: float | None,
    cures: Cures,
    rows: Residuals | None,
    others: list[Finding],
) -> Iterator[Finding]:
    """`last_rmse` is that of repeating the last target, which may be the last of the row's key."""
    if total.n < checks.FEWEST_ROWS or not total.rmse or not total.mean_rmse:
        return
    # Under heavy tails two RMSEs of independent rows can differ by chance, but not both of these.
    if last_rmse is not None and last_rmse < LAST_WINS * min(total.rmse, total.mean_rmse):
        title = "Repeating the last target beats the model."
        yield Finding("naive", title, _both(last_rmse, total.rmse), cures.lags(rows))
    # One wild prediction at the start can make an RMSE, but not a mean absolute error too.
    elif total.mean_rmse < (total.mae or 0) and all(
        (scores.mean_rmse or 0) < MEAN_WINS * (scores.rmse or 0) for scores in (total, latest)
    ):
        title = "Predicting the running mean beats the model."
        cure = next((each.cure for each in others if each.kind == "drift"), cures.shrinking())
        yield Finding("naive", title, _both(total.mean_rmse, total.rmse), cure)


def of_horizons(scores: list[HorizonScore], cures: Cures) -> Iterator[Finding]:
    lost = [s for s in scores if s.n >= checks.FEWEST_ROWS and s.naive_rmse < LAST_WINS * s.rmse]
    if lost:
        worst = min(lost, key=lambda score: score.naive_rmse / score.rmse)
        yield Finding(
            "naive",
            f"Repeating the last season beats the model at {len(lost)} of {len(scores)} horizons.",
            f"At horizon {worst.horizon:,}: {_both(worst.naive_rmse, worst.rmse)}",
            cures.seasonal(),
        )


def _noise(noise: checks.Noise, cure: Cure) -> Finding:
    name = "the prediction" if noise.name is None else printable(noise.name)
    ways, sides = [f"with {name}", f"as {name} falls"], ["highest", "lowest"]
    if noise.centre is not None:
        centre = figure(noise.centre, 3, noise.driver.std() / 10)
        ways = [f"as {name} moves away from {centre}", f"as {name} nears {centre}"]
        sides = ["furthest", "nearest"]
    if noise.ratio < 1:
        ways.reverse()
        sides.reverse()
    return Finding(
        "noise",
        f"The noise grows {ways[0]}.",
        f"The errors are {max(noise.ratio, 1 / noise.ratio):.1f} times as large in the third of "
        f"the rows where it is {sides[0]} as in the third where it is {sides[1]}.",
        cure,
        () if noise.name is None else (noise.name,),
    )


def _settled(rows: Residuals) -> Residuals:
    late = slice(int(_SETTLING * len(rows.row)), None)
    columns: dict[str, Any] = {
        k: v[late] for k, v in vars(rows).items() if isinstance(v, np.ndarray)
    }
    inputs = {name: x[late] for name, x in rows.inputs.items()}
    return replace(rows, **columns, inputs=inputs)


def _both(naive: float, model: float) -> str:
    return f"Its RMSE is {figure(naive)}, and the model's is {figure(model)}."


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
