"""The scores on the stream and on files, and the pictures of the residuals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from streamreg.metrics.sample import Sample
from streamreg.metrics.snapshot import Scores
from streamreg.models.protocol import absorbs, is_forecaster, is_keyed, takes_keys
from streamreg.plots import fits, rows
from streamreg.plots.canvas import figure, printable
from streamreg.report import markup
from streamreg.report.drawing import SMALL, WIDE, Picture
from streamreg.report.files import FileScores, ScoredRows
from streamreg.report.fit_sections import MOST_PICTURES, has_curves, with_events
from streamreg.report.forecast_sections import horizon_table, horizons_of
from streamreg.report.key_sections import MOST_KEYS
from streamreg.report.subject import Subject

_TITLES = ["", "rows", "RMSE", "MAE", "R²", "RMSE of running mean", "RMSE of last target"]
_INCHES_A_CATEGORY = 0.14


def on_stream(subject: Subject) -> Iterator[str]:
    if run := subject.run:
        how = "Test-then-train: each row was predicted before it was learned."
        curves = [with_events(subject, picture) for picture in _curves(subject, run)]
        yield _scores(subject, "Scores along the stream", how, run, curves)


def on_files(subject: Subject) -> Iterator[str]:
    if files := subject.files:
        for kind, group in ("given", files.others), ("learned", files.learned):
            if group and (group.sample.rows or group.with_gaps.rows):
                yield from _on_group(subject, files, group, f"on the {kind} files")


def _on_group(subject: Subject, files: FileScores, group: ScoredRows, where: str) -> Iterator[str]:
    like_the_run = group is files.learned and subject.run
    if files.were_named or not (like_the_run and group.is_replay):
        curves = [] if like_the_run else _curves(subject, group.sample, " on the files")
        how, gaps = _how(files, group), group.with_gaps.total()
        if gaps.n:
            how += " A row with a gap is predicted from its other features, and is in no picture."
        yield _scores(subject, f"Scores {where}", how, group.sample, curves, gaps)
    if is_forecaster(subject.model) and group is not files.learned:
        yield markup.heading(3, f"Horizons {where}")
        yield from horizon_table(f"Horizons {where}", horizons_of(subject, group))
    if group.keys and group.keys.slots:
        last = figure(group.keys.last_rmse(subject.column))
        yield markup.heading(3, f"Worst keys {where}")
        yield markup.lead(
            f"These rows have {len(group.keys.slots):,} keys."
            + f" Repeating each key's own last target has an RMSE of {last}." * bool(last)
        )
        worst = group.keys.worst(subject.column, MOST_KEYS)
        cells = [[key, f"{n:,}", figure(rmse), figure(mean)] for key, n, rmse, mean in worst]
        yield markup.table(f"Worst keys {where}", ["key", "rows", "RMSE", "mean error"], cells)


def _scores(
    subject: Subject,
    title: str,
    how: str,
    sample: Sample,
    curves: list[Picture],
    gaps: Scores | None = None,
) -> str:
    parts = [markup.heading(3, title), markup.lead(how + _whose(subject))]
    parts.append(_table(subject, title, sample, gaps))
    if curves and has_curves(sample):
        parts.append(markup.grid(WIDE, curves))
    return markup.together(parts)


def _how(files: FileScores, group: ScoredRows) -> str:
    if group.is_replay:
        return (
            "This model follows its stream, and its last fit says little of the earlier rows. So a "
            "blank copy predicted each row and then learned it."
        )
    if group is files.learned:
        return (
            "The model has learned these rows, so the scores are in-sample, and better than new "
            "rows would get."
        )
    if group.trainer:
        return "A copy of the model went on through these rows: it forecast each, then learned it."
    if any(counts.others and counts.first_new_line is None for counts in files.files):
        return (
            "The model cannot tell whether it has learned these rows. If it has, the scores are "
            "better than new rows would get."
        )
    return "These rows are from files, or parts of files, that the model has not learned."


def _whose(subject: Subject) -> str:
    units = f" The scores are in the units of {printable(subject.name)}." * bool(subject.transform)
    if is_forecaster(subject.model):
        series = ", over all the series" * is_keyed(subject.model)
        return f" These are the forecasts of the next step{series}."
    if not takes_keys(subject.model):
        return units
    own = "intercept" if absorbs(subject.model) else "model"
    return (
        f" The scores are those of each key's own {own}, over the rows of all the keys, and the "
        f"two naive predictions ignore the keys.{units}"
    )


def _table(subject: Subject, title: str, sample: Sample, gaps: Scores | None = None) -> str:
    assert sample.total
    named = {"all rows": sample.total, "latest rows": sample.history[-1].rolling}
    if named["latest rows"].n == sample.total.n:
        del named["latest rows"]
    if gaps and gaps.n:
        named = {name.replace("all", "complete"): scores for name, scores in named.items()}
        named["rows with a gap"] = gaps
    cells = []
    for name, s in zip(named, map(subject.own_scores, named.values()), strict=True):
        r2 = figure(s.r2, 4, (1 - (s.r2 or 0)) / 10)
        naive = map(figure, (s.mean_rmse, s.last_rmse))
        cells.append([name, f"{s.n:,}", figure(s.rmse), figure(s.mae), r2, *naive])
    return markup.table(title, _TITLES, cells)


def _curves(subject: Subject, sample: Sample, where: str = "") -> list[Picture]:
    draw = partial(fits.rolling_metrics, sample, target=subject.target)
    rmse, r2 = partial(draw, "rmse"), partial(draw, "r2")
    return [Picture(f"Rolling RMSE{where}", rmse), Picture(f"Rolling R²{where}", r2)]


def residuals(subject: Subject, first: Sequence[Any]) -> Iterator[str]:
    """The inputs `first` have a picture, however little they matter otherwise."""
    found, sample = subject.residuals, subject.sample
    yield markup.heading(3, "Residuals")
    if not (found and sample):
        yield markup.text(subject.why_no_rows or "No row with a weight was scored.")
        return
    names = list(dict.fromkeys([*first, *found.inputs]))[: MOST_PICTURES - 1]
    which = "all" if len(found.row) == sample.rows else f"a sample of {len(found.row):,} of"
    chosen = f"These are the {len(names)} of {len(found.inputs)} inputs that matter most. "
    yield markup.lead(
        f"Actual less predicted {printable(subject.fitted_name)}, for {which} the {sample.rows:,} "
        f"scored rows of {subject.origin}. {chosen * (len(names) < len(found.inputs))}"
        "Orange marks the median, which should stay near 0."
    )
    label = "residual × √weight" if found.weighted else "residual"
    actual = partial(rows.predicted_vs_actual, sample, target=subject.target)
    in_time = partial(rows.draw_over_time, found.row, found.t, found.errors, label)
    yield markup.grid(
        WIDE, [Picture("Predicted against actual", actual), Picture("Residuals over time", in_time)]
    )
    against = [("the prediction", found.predicted), *((name, found.inputs[name]) for name in names)]
    pictures = [
        Picture(
            f"Residuals against {printable(name)}",
            partial(rows.draw_against, x, found.errors, name, label),
            0.8 + _INCHES_A_CATEGORY * rows.listed_categories(x),
        )
        for name, x in against
    ]
    yield markup.grid(SMALL, pictures)
