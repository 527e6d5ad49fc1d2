"""What the model is, and what became of the files' records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from streamreg.engine.checkpoint.provenance import files_read
from streamreg.engine.checkpoint.saved import Saved, positions_in
from streamreg.engine.config.settings import flag
from streamreg.engine.config.values import spelled
from streamreg.models.protocol import (
    Model,
    absorbs,
    estimator_of,
    is_adaptive,
    is_exact,
    is_forecaster,
    is_keyed,
    pooled_of,
    step_of,
    steps_of,
    takes_keys,
)
from streamreg.models.river_model import RiverModel
from streamreg.plots.canvas import printable
from streamreg.report import markup
from streamreg.report.files import FileCounts, FileScores

MOST_NAMED = 30
MOST_REASONS = 10
_LONGEST_EXAMPLE = 200
_USUAL = {"solver": "qr", "missing": "raise", "cluster": "auto"}
# The features, the target and the table show what these steps do.
_PLAIN_STEPS = "OneHot", "Terms", "TransformTarget"


def description(saved: Saved, files: FileScores | None) -> str:
    model, fields = saved.model, saved.fields
    terms, key = step_of(model, "Terms"), next(iter(fields.tags), "key")
    steps = [s for s in steps_of(model) if type(s).__name__ not in _PLAIN_STEPS]
    kind, named = _kind(model), files and files.were_named
    if takes_keys(model):
        kind += (
            f", with {'an intercept' if absorbs(model) else 'a model'} for each {printable(key)}"
        )
    return markup.facts(
        {
            "Model": kind,
            "Options": ", ".join(_options(model)),
            "Target": fields.target_term or _some(fields.targets),
            "Features": _some(terms.terms if terms else fields.features or model.feature_names),
            "Steps": _some(list(map(_step, steps))),
            "Time": fields.time or "",
            "Weights": fields.weight or "",
            "Rows learned": f"{model.n:,}",
            "Learned from": _some(list(files_read(positions_in(saved.position)[0]))),
            "Scored on": _some([each.name for each in files.files] if named and files else []),
        }
    )


def _kind(model: Model) -> str:
    if isinstance(model, RiverModel):
        return f"{model.name.partition('#')[0]}, a regressor of your own"
    if is_forecaster(model):
        return "Forecaster"
    if is_adaptive(model):
        return "Adaptive regression"
    return "Exact least squares" if is_exact(model) else "Gradient descent (LMS)"


def _options(model: Model) -> Iterator[str]:
    """As `streamreg run` would take them."""
    options = {} if isinstance(model, RiverModel) else pooled_of(model)._get_options()
    options["no_intercept"] = not options.pop("fit_intercept", True)
    if is_keyed(model):
        options["key_expiry"] = estimator_of(model).expire_after
    if terms := step_of(model, "Terms"):
        options |= {"timezone": terms.timezone, "holidays": terms.holidays}
    for name, value in options.items():
        if value and value != _USUAL.get(name) and not name.endswith("_names"):
            unit = " steps" if name == "horizon" else " rows"
            spans = "half_life", "window", "key_expiry", "horizon"
            unit *= name in spans and not isinstance(value, timedelta)
            yield flag(name)[2:] + ("" if value is True else f" {spelled(value)}{unit}")


def _step(step: Any) -> str:
    if own := step._code_name:
        return str(own).partition("#")[0]
    if type(step).__name__ == "Polynomial":
        return f"powers and products up to degree {step.degree}"
    if type(step).__name__ == "Lags":
        return f"{step.lags} lags of the features" + f" and {step.target} of the target" * bool(
            step.target
        )
    return str(getattr(step, "name", type(step).__name__))


def _some(names: Sequence[Any]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(map(printable, names[:MOST_NAMED])) + more


def warnings_of(saved: Saved, files: FileScores) -> Iterator[str]:
    """What a reader of the scores must know of the rows behind them."""
    records = sum(map(_records, files.files))
    if rejected := sum(counts.rejected for counts in files.files):
        were = "was" if rejected == 1 else "were"
        yield f"{rejected:,} of the {records:,} records {were} rejected, and not scored."
    if rows := files.passed_over(saved.model):
        yield (
            f"The run passed over at least {rows:,} rows of the learned files, which are scored "
            "here. If it had --where, --range or --skip, give the report the same."
        )
    for name, new in files.unseen.categories.items():
        yield (
            f"In {new.rows:,} rows, {printable(name)} is a category that the model has no "
            f"coefficient for, such as {new.example[:60]!r}."
        )
    fate = "The pooled model predicted them."
    if absorbs(saved.model):
        fate = "They were given the mean intercept."
    elif is_forecaster(saved.model):
        fate = "Each began a new series."
    for name, new in files.unseen.keys.items():
        yield (
            f"In {new.rows:,} rows, {printable(name)} is a key that the model does not have, such "
            f"as {new.example[:60]!r}. {fate}"
        )


def files_section(files: FileScores) -> Iterator[str]:
    yield markup.heading(2, "Files")
    if not files.were_named:
        yield markup.lead("The files that the model learned were found unchanged, and read again.")
    titles = ["file", "learned by the model", "records", "scored", "rejected", "no target"]
    warmed = any(counts.unscored for counts in files.files)
    cells = []
    for counts in files.files:
        numbers = [_records(counts), counts.scored, counts.rejected, counts.unlabelled]
        numbers += [counts.unscored] * warmed
        cells.append([counts.name, _status(counts), *(f"{number:,}" for number in numbers)])
    yield markup.table("Files", titles + ["warm-up"] * warmed, cells, words=[1])
    for why, count in files.ignored.items():
        yield markup.text(f"A further {count:,} records were left out: {printable(why)}.")
    if reasons := sorted(files.reasons.items(), key=lambda item: -item[1].records):
        cells = [
            [why, f"{reason.records:,}", reason.example[:_LONGEST_EXAMPLE]]
            for why, reason in reasons[:MOST_REASONS]
        ]
        if rest := sum(reason.records for _, reason in reasons[MOST_REASONS:]):
            cells.append(["(other reasons)", f"{rest:,}", ""])
        yield markup.table("Rejected records", ["rejected as", "records", "the first"], cells, [2])


def _records(counts: FileCounts) -> int:
    return counts.scored + counts.rejected + counts.unlabelled + counts.unscored


def _status(counts: FileCounts) -> str:
    if counts.first_new_line is None:
        return "not known"
    if counts.learned and counts.others:
        return f"its first {counts.learned:,} rows"
    return "yes" if counts.learned else "no"
