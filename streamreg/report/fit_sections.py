"""The coefficients: as they are, along the stream, and under a penalty."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from streamreg.formula import reading_order
from streamreg.models.protocol import is_adaptive, is_keyed, pooled_of
from streamreg.models.summary import TITLES, Summary
from streamreg.plots import canvas, fits
from streamreg.plots.canvas import figure, printable
from streamreg.report import markup
from streamreg.report.drawing import SMALL, WIDE, Picture
from streamreg.report.subject import Subject

MOST_PICTURES = 12
MOST_WEIGHTS = 200
MOST_EVENTS = 20
# A path costs O(D³) for each of its points.
MOST_IN_PATH = 500


def coefficients(subject: Subject) -> Iterator[str]:
    model, summary = subject.model, subject.summary
    title = f"{subject.pooled}coefficients".capitalize()
    yield markup.heading(3, title)
    if not (summary or subject.ranked):
        yield markup.text("This model has no coefficients.")
        return
    notes = [f"They are in the units of {subject.fitted_name}."] * bool(subject.transform)
    if is_keyed(model):
        notes.append(
            "The pooled model is one fit to the rows of all the keys. It predicts only for keys "
            "that are new or have few rows."
        )
    if summary:
        yield from _summary(subject, summary, title, notes)
        return
    shown, weights = set(subject.ranked[:MOST_WEIGHTS]), subject.own(model.weights)
    cells = [["intercept", figure(subject.own(model.intercept), 6, 0.01)]]
    cells += [[name, figure(weights[name], 6)] for name in reading_order(weights) if name in shown]
    notes += [*_share(len(shown), len(weights)), "Only an exact model has standard errors."]
    yield markup.lead(" ".join(notes))
    yield markup.table(title, ["", "coef"], cells)


def _summary(subject: Subject, summary: Summary, title: str, notes: list[str]) -> Iterator[str]:
    yield markup.lead(" ".join([*notes, *(f"{r.rstrip('.')}." for r in summary._remarks())]))
    titles, *rows = summary._table(lambda value, digits, error: figure(value, digits, error / 10))
    if "stderr" in titles:
        titles[titles.index("stderr")] = f"{TITLES[summary.cov_type].lower()} stderr"
    places = {name: k for k, name in enumerate(summary.names)}
    if len(places) == len(rows):
        rows = [rows[places[name]] for name in reading_order(places)]
    yield markup.table(title, titles, rows)
    estimator = pooled_of(subject.model)
    n = "effective n" if estimator.half_life else "n in the window" if estimator.window else "n"
    measures = {k: v for group in summary._measures() for k, v in group.items() if v == v}
    names = {"n": n, "R²": f"{subject.pooled}R²", "adjusted R²": f"{subject.pooled}adjusted R²"}
    effective = (
        " The effective n is the number of equally weighted rows that would say as much as the "
        "rows that the half-life has left."
    )
    whose = f"These measures are of the {subject.pooled}fit above, on the rows that it has learned."
    yield markup.lead(whose + effective * bool(estimator.half_life))
    shown = {names.get(name, name): figure(value, 6) for name, value in measures.items()}
    yield markup.pairs("Measures of fit", shown)


def adaptation(subject: Subject) -> Iterator[str]:
    estimator = pooled_of(subject.model)
    whose = " of the pooled model" * is_keyed(subject.model)
    yield markup.heading(3, f"Intervals and drift{whose}")
    if coverage := estimator.coverage:
        yield markup.lead("Each interval is the one that was given before its row was learned.")
        titles = ["", "rows", f"inside the {coverage.level:.0%} interval"]
        cells = [["all rows", f"{coverage.n:,}", f"{coverage.total:.1%}"]]
        cells.append(["latest rows", f"{min(coverage.n, 1000):,}", f"{coverage.rolling:.1%}"])
        yield markup.table("Coverage", titles, cells)
    if not (events := estimator.drifts[-MOST_EVENTS:]):
        yield markup.text("The model has reported no drift event.")
        return
    latest = f"These are the latest {len(events)} of {events[-1].number:,}. "
    yield markup.lead(
        latest * (events[-1].number > len(events))
        + "The model has followed each drift event. Dashed lines mark them along the stream."
    )
    cells = []
    for event in events:
        moves = [
            f"{printable(move.feature)} from {figure(move.before, 3)} to {figure(move.after, 3)}"
            for move in event.moved[:3]
        ]
        cells.append([f"event {event.number:,}", f"{event.row:,}", figure(event.shift, 3)])
        cells[-1].append("; ".join(moves))
    titles = ["", "row", "change of level", "coefficients that moved most"]
    yield markup.table("Drift events", titles, cells, words=[3])


def with_events(subject: Subject, picture: Picture) -> Picture:
    """A picture along the learned stream, with an adaptive model's drift events marked."""
    if not (is_adaptive(subject.model) and subject.run):
        return picture
    # A run that began from a saved model counts its own rows only.
    before = subject.model.n - subject.run.rows
    rows = [event.row - before for event in pooled_of(subject.model).drifts[-MOST_EVENTS:]]

    def draw(ax: Axes) -> None:
        picture.draw(ax=ax)
        for row in filter((0).__lt__, rows):
            ax.axvline(row, color=canvas.GREY, linestyle="--", linewidth=0.8, gid=f"drift-{row}")

    return picture._replace(draw=draw)


def along_the_stream(subject: Subject) -> Iterator[str]:
    run = subject.run
    if not (run and has_curves(run) and run.history[-1].coef.size):
        return
    kept = {*run.feature_names}.difference(subject.summary.baselines if subject.summary else ())
    shown = [name for name in subject.ranked if name in kept][: MOST_PICTURES - 1]
    yield markup.heading(3, f"{subject.pooled}coefficients along the stream".capitalize())
    if len(subject.ranked) >= MOST_PICTURES:
        yield from map(markup.lead, _share(len(shown), len(subject.ranked)))

    def draw(name: Any, ax: Axes) -> None:
        fits.coefficients(run, [name], target=subject.target, colours=subject.colours, ax=ax)
        ax.set_title("")

    pictures = [
        Picture(f"Coefficient of {printable(name)}", partial(draw, name))
        for name in [fits.INTERCEPT, *shown]
    ]
    yield markup.grid(SMALL, (with_events(subject, picture) for picture in pictures))


def paths(subject: Subject) -> Iterator[str]:
    if not (subject.summary and subject.ranked):
        return
    yield markup.heading(3, f"{subject.pooled}regularisation paths".capitalize())
    if len(subject.ranked) > MOST_IN_PATH:
        yield markup.text(f"They are left out past {MOST_IN_PATH} features.")
        return
    yield markup.lead("The fit that each lasso (l1) or ridge (l2) penalty would give.")
    options = {"target": subject.target, "colours": subject.colours}
    draw = partial(fits.regularization_path, subject.model, **options)
    lasso, ridge = partial(draw, "l1"), partial(draw, "l2")
    yield markup.grid(WIDE, [Picture("Lasso path", lasso), Picture("Ridge path", ridge)])


def has_curves(sample: Any) -> bool:
    points = sum(point.rolling.n > 0 for point in sample.history)
    return bool(points > 2 and sample.total and sample.total.n > 2 * fits.FEWEST_SCORED)


def _share(shown: int, count: int) -> list[str]:
    return [f"These are the {shown:,} that matter most, of {count:,}."] * (shown < count)
