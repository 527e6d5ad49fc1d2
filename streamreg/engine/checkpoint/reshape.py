"""Fits the model of `--init` to other features or another half-life, and says what that does."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from streamreg.engine.checkpoint.saved import Saved
from streamreg.engine.config.models import DEFAULT_MAX_CATEGORIES, shape_of
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import is_pipe, open_source
from streamreg.engine.config.terms import term_steps
from streamreg.engine.config.values import spelled
from streamreg.errors import UsageError, listed
from streamreg.features import OneHot, Pipeline, narrowing
from streamreg.formula import Node
from streamreg.models.protocol import (
    Model,
    absorbs,
    estimator_of,
    is_exact,
    pooled_of,
    step_of,
    steps_of,
)
from streamreg.models.reshaping import reshaped
from streamreg.sources.batches import batches_of
from streamreg.sources.source import Fields, Position

log = logging.getLogger("streamreg")

_STEPS_OF_RUNS = ("Lags", "Polynomial", "OneHot", "Terms", "TransformTarget")
_CALENDAR = ("timezone", "holidays")
_FIRST_TIMES = 3


def with_changes(saved: Saved, settings: Settings, wanted: Fields, start: Position | None) -> Saved:
    """`saved` with the features of `wanted` and the half-life of `settings`, if they are given."""
    model, kept, owner = saved.model, saved.fields, settings.init
    terms, half_life = step_of(model, "Terms"), shape_of(model)["half_life"]
    before = tuple(terms.terms) if terms else _as_terms(kept)
    after = wanted.terms or _as_terms(wanted) or before
    dropped, added = [n for n in before if n not in after], [n for n in after if n not in before]
    fades_anew = settings.half_life not in (None, half_life)
    if settings.own_model is not None or not (dropped or added or fades_anew):
        return saved
    if obstacle := _obstacle(model, dropped, added):
        of_fading = "half-life", half_life, settings.half_life
        name, was, now = ("features", before, after) if dropped or added else of_fading
        raise UsageError(
            f"--{name} is {spelled(now)}, but was {spelled(was)} for {owner}, and {obstacle}. "
            "Give the same setting, or begin a new model without --init."
        )
    fields = _fields(kept, wanted) if dropped or added else kept
    names = pooled_of(model).feature_names
    gone = (narrowing.of_terms if terms else narrowing.of_columns)(names, dropped, after)
    gone |= {name for name in names if _marks_none_of(name, after)}
    marker = _marker(added, names)
    has_times = any(isinstance(shape_of(model)[n], timedelta) for n in ("half_life", "window"))
    needs_present = isinstance(settings.half_life, timedelta) and not has_times
    estimator = reshaped(
        estimator_of(model),
        [name for name in names if name not in gone],
        marker,
        settings.half_life or half_life,
        _first_time(settings, wanted, start) if needs_present else None,
    )
    steps = _steps(model, settings, kept, fields) if dropped or added else steps_of(model)
    _explain(f"the {model.n:,} rows of {owner}", dropped, added, marker)
    if fades_anew:
        log.info(
            "The half-life was %s, and is now %s: the rows of %s keep the weights that they have, "
            "and fade at the new rate from here on",
            *(spelled(half_life), spelled(settings.half_life), owner),
        )
    return replace(saved, model=_assembled(model, steps, estimator, fields, gone), fields=fields)


def _as_terms(fields: Fields) -> tuple[str, ...]:
    return tuple(Node(name).text for name in fields.features or ())


def _obstacle(model: Model, dropped: Sequence[str], added: Sequence[str]) -> str | None:
    if absorbs(model):
        return "a model with --absorb cannot change that"
    if not is_exact(model):
        return "only an exact model can keep its history through that change"
    if shape_of(model)["huber"]:
        return "the weights that --huber gave its rows depend on that"
    if {name.casefold() for name in dropped} & {name.casefold() for name in added}:
        return "a name in another case would lose its history; --rename OLD=NEW maps it"
    # Each step has to come after those before it here.
    usual = iter(_STEPS_OF_RUNS)
    for step in steps_of(model) if dropped or added else ():
        name, options = type(step).__name__, step._get_options()
        chooses_columns = options.get("columns") or options.get("keep_others")
        if name not in usual or (chooses_columns and name != "OneHot"):
            return f"its step {step!r} cannot be given other columns"
    return None


def _fields(kept: Fields, wanted: Fields) -> Fields:
    """The first records will show what a new column holds."""
    features = wanted.features or ()
    new = [name for name in features if name not in (kept.features or ())]
    gone = set(kept.features or ()) - set(features)
    text = [*kept.categorical, *(name for name in wanted.categorical if name in new)]
    return replace(
        kept,
        features=features,
        terms=wanted.terms,
        categorical=tuple(name for name in features if name in text),
        dates={name: spelling for name, spelling in kept.dates.items() if name in features},
        missing_values=tuple(c for c in kept.missing_values if c.rpartition("=")[0] not in gone),
        settled=kept.settled and not new,
    )


def _marker(added: Sequence[str], names: Sequence[Any]) -> str | None:
    if not added:
        return None
    # With an = it would pass for a category.
    marker = f"<before {' and '.join(added)}>".replace("=", " ")
    while marker in names:
        marker = f"<{marker}>"
    return marker


def _marks_none_of(name: str, features: Sequence[str]) -> bool:
    """Whether it is the marker of features that have all been dropped again."""
    marked = re.fullmatch(r"<+before (.*?)>+", name)
    spellings = {feature.replace("=", " ") for feature in features}
    return bool(marked and spellings.isdisjoint([name, marked[1], *marked[1].split(" and ")]))


def _steps(model: Model, settings: Settings, kept: Fields, fields: Fields) -> list[Any]:
    """Those that a run on `fields` would have, with what the steps of `model` remember."""
    lags, polynomial, one_hot, terms, target = (step_of(model, kind) for kind in _STEPS_OF_RUNS)
    columns = fields.features or ()
    steps: list[Any] = []
    if fields.terms and (lags or polynomial):
        raise UsageError(f"{settings.init} has --lags or --poly, which do not go with terms")
    if lags:
        # A new column has no earlier values, so the lags fill again.
        same = set(columns) <= set(kept.features or ())
        steps.append(narrowing.narrowed_lags(lags, columns) if same else lags.clone())
    steps += [polynomial.clone()] if polynomial else []
    if fields.categorical or not fields.settled:
        most = one_hot.max_categories if one_hot else settings.max_categories
        named = fields.categorical if fields.settled else None
        steps.append(OneHot(named, max_categories=most or DEFAULT_MAX_CATEGORIES))
        if one_hot:
            narrowing.copy_categories(one_hot, steps[-1], columns)
    if fields.terms:
        calendar = {n: getattr(terms, n, None) or getattr(settings, n) for n in _CALENDAR}
        of_terms = replace(fields, target_term=None, time=settings.time or fields.time)
        steps += term_steps(replace(settings, **calendar), of_terms, after_others=False)
        if terms:
            narrowing.copy_memories(terms, steps[-1])
    return [*steps, target] if target else steps


def _assembled(
    old: Any, steps: Sequence[Any], estimator: Any, fields: Fields, gone: set[Any]
) -> Any:
    if not steps:
        return estimator
    model = Pipeline(steps, estimator)
    state, columns = model._get_state(), fields.features or ()
    if isinstance(old, Pipeline):
        state = old._get_state()
    else:
        state["inputs"] = state["outputs"] = old.feature_names
    state |= {part: [n for n in state[part] if n in columns] for part in ("inputs", "encoded")}
    model._set_state(state | {"outputs": [name for name in state["outputs"] if name not in gone]})
    return model


def _first_time(settings: Settings, wanted: Fields, start: Position | None) -> float:
    """That of the source's first rows, or the present if it has none yet."""
    if any(map(is_pipe, settings.sources)):
        raise UsageError(
            f"the rows of {settings.init} have no times, so a --half-life in time takes them to be "
            "as old as the first new row, which a pipe cannot show ahead. Start on a file or topic"
        )
    half_life = settings.half_life
    assert isinstance(half_life, timedelta)
    fields = Fields((), (), time=wanted.time, renamed=wanted.renamed, settled=True)
    reading = replace(settings, until_end=True, id=None)
    for batch in batches_of(open_source(reading, fields, start, None), 1.0):
        if batch is not None and batch.t is not None and len(batch.t):
            times = np.sort(batch.t[:_FIRST_TIMES])
            # The earliest, unless it is a stray.
            strays = len(times) == _FIRST_TIMES and times[1] - times[0] > half_life.total_seconds()
            return float(times[int(strays)])
    return time.time()


def _explain(
    history: str, dropped: Sequence[str], added: Sequence[str], marker: str | None
) -> None:
    if dropped:
        log.info("Dropped %s: the fit of %s is now that without it", listed(dropped), history)
    if added:
        log.warning(
            "added %s, for which %s have no values. They stay in the fit, with 0 for what is added "
            "and 1 for the feature %s, which is 0 in all later rows. So a new coefficient comes "
            "from the new rows alone, and until those outweigh the old ones, a feature that is "
            "correlated with a new one keeps part of its effect",
            *(listed(added), history, marker),
        )
