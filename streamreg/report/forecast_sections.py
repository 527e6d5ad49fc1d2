"""A forecaster's horizons, its next forecast and the effects of its terms."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streamreg.models.forecast.forecaster import Forecaster
from streamreg.models.forecast.scores import REPORTED_LEVEL, HorizonScore
from streamreg.models.protocol import is_keyed
from streamreg.plots import canvas, forecasts
from streamreg.plots.canvas import figure, printable
from streamreg.report import markup
from streamreg.report.drawing import SMALL, WIDE, Picture
from streamreg.report.files import ScoredRows
from streamreg.report.fit_sections import MOST_PICTURES
from streamreg.report.subject import Subject

MOST_HORIZONS = 12
MOST_SERIES = 4


def horizons_of(subject: Subject, group: ScoredRows | None) -> list[HorizonScore]:
    """The scores on the rows of `group`, or with None on the learned stream."""
    before: list[HorizonScore] = subject.model.scores()
    if not (group and group.trainer):
        return before
    copy: Any = group.trainer.model
    earlier = {} if group.is_replay else {score.horizon: score for score in before}
    found = (_since(score, earlier.get(score.horizon)) for score in copy.scores())
    return list(filter(None, found))


def _since(now: HorizonScore, before: HorizonScore | None) -> HorizonScore | None:
    if before is None or now.n == before.n:
        return None if before else now
    sums = [s.n * np.array([s.rmse**2, s.mae, s.naive_rmse**2, s.coverage]) for s in (now, before)]
    squares, mae, naive, covered = np.maximum((sums[0] - sums[1]) / (now.n - before.n), 0).tolist()
    return HorizonScore(
        now.horizon, now.n - before.n, math.sqrt(squares), mae, math.sqrt(naive), covered
    )


def horizon_table(title: str, scores: list[HorizonScore]) -> Iterator[str]:
    if not scores:
        yield markup.text("No horizon has been scored, as that begins after two seasons.")
        return
    shown = np.unique(np.linspace(0, len(scores) - 1, MOST_HORIZONS).round().astype(int))
    titles = ["steps ahead", "forecasts", "RMSE", "MAE", "RMSE of last season"]
    cells = [
        [
            f"{s.horizon:,}",
            f"{s.n:,}",
            *map(figure, (s.rmse, s.mae, s.naive_rmse)),
            f"{s.coverage:.1%}",
        ]
        for s in map(scores.__getitem__, shown)
    ]
    yield markup.table(title, [*titles, f"inside the {REPORTED_LEVEL:.0%} interval"], cells)


def horizons(subject: Subject) -> Iterator[str]:
    scores = horizons_of(subject, None)
    yield markup.heading(3, "Horizons")
    series = ", over all the series" * is_keyed(subject.model)
    yield markup.lead(f"The errors of the forecasts as they were issued along the stream{series}.")
    yield from horizon_table("Horizons", scores)
    if len(scores) > 1:
        yield markup.grid(WIDE, [Picture("RMSE by horizon", partial(_by_horizon, scores))])


def _by_horizon(scores: list[HorizonScore], ax: Axes) -> None:
    canvas.axes(ax, "steps ahead", "RMSE")
    steps, ours, naive = np.array([(s.horizon, s.rmse, s.naive_rmse) for s in scores]).T
    lines = ax.plot(steps, ours, color=canvas.BLUE, label="model")
    lines += ax.plot(steps, naive, ":", color=canvas.GREEN, label="last season")
    ax.set_ylim(0, 1.05 * max(*ours, *naive) or 1.0)
    canvas.count_rows_along(ax, steps[-1])
    canvas.legend(ax, lines)


def outlook(subject: Subject) -> Iterator[str]:
    model = subject.model
    series = {"": model}
    if is_keyed(model):
        keys = [score.key for score in model.worst(MOST_SERIES)] or islice(
            model.models, MOST_SERIES
        )
        series = {f" of {printable(key)}": model.models[key] for key in keys}
    series = {name: each for name, each in series.items() if each.n}
    if not series:
        return
    yield markup.heading(3, "Forecasts of the worst series" if is_keyed(model) else "Forecast")
    inputs = " The inputs to come are not known here, so each stands at its mean."
    yield markup.lead("The latest steps, and the next ones." + inputs * bool(model.input_names))
    pictures = [Picture(f"Forecast{name}", partial(_next, each)) for name, each in series.items()]
    yield markup.grid(WIDE, pictures)
    name, first = next(iter(series.items()))
    effects = first.effects()
    terms = sorted(effects, key=lambda term: -np.ptp(effects[term][1]))[:MOST_PICTURES]
    if terms:
        yield markup.heading(3, f"Effects in the forecaster{name}" if name else "Effects")
        yield markup.lead("How far each term moves the forecast from its average.")
        draw = partial(_effect, first)
        yield markup.grid(
            SMALL, [Picture(f"Effect of {printable(t)}", partial(draw, t)) for t in terms]
        )


def _next(model: Forecaster, ax: Axes) -> None:
    gaps = np.full(len(model.next_times()), np.nan)
    forecasts.forecast(model, dict.fromkeys(model.input_names, gaps) or None, ax=ax)


def _effect(model: Forecaster, term: Any, ax: Axes) -> None:
    forecasts.effects(model, [term], [ax])
