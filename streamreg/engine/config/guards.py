"""The guards that a run's settings call for, new or as a checkpoint left them."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from streamreg.engine.config.models import shape_of
from streamreg.engine.config.settings import Settings, flag
from streamreg.engine.config.sources import file_options, reads_topics
from streamreg.engine.config.terms import first_lag
from streamreg.errors import UsageError
from streamreg.metrics import Sample
from streamreg.models.protocol import Model, pooled_of, step_of
from streamreg.sources.missing import codes_of, spell_number
from streamreg.sources.source import Fields
from streamreg.training.guards import Guards, OrderGuard, ValueGuard

log = logging.getLogger("streamreg")


def build_guards(
    settings: Settings,
    fields: Fields,
    model: Model | None,
    sample: Sample | None,
    kept: Mapping[str, Any],
) -> Guards:
    """`kept` is a checkpoint's run. A model that comes without guards lends what it knows."""
    in_topic = reads_topics(settings)
    values = kept.get("value_guard") or _guard_for(model, sample, fields)
    values.in_topic = in_topic
    values.rejects = settings.wild == "reject" if settings.wild else in_topic
    option = _ordering_option(settings, model) or first_lag(fields, model)
    if option is None or in_topic or settings.keep_order:
        return Guards(values)
    order = kept.get("order_guard") or OrderGuard(option)
    if not fields.time:
        check_first_dates(settings, order)
    return Guards(values, order)


def check_first_dates(settings: Settings, order: OrderGuard) -> None:
    """With no column named as the time, judge the order by the dates that the first file has."""
    if first := next((source for source in settings.sources if Path(source).is_file()), None):
        from streamreg.sources.files.date_columns import first_dates

        order.check_columns(first, first_dates(first, file_options(settings)))


def check_new_codes(settings: Settings, guards: Guards, before: Fields, now: Fields) -> None:
    """A checkpoint cannot unlearn a number that is now said to be no value."""
    history = guards.values.history
    for j, name in enumerate(history.names):
        for code in set(codes_of(name, now)) - set(codes_of(name, before)):
            if entry := history.column(j).entry(code):
                problem = (
                    f"the checkpoint in {settings.state} has already learned {entry.rows:,.0f} "
                    f"rows in which {name} is {spell_number(code)}. To be rid of them, begin a new "
                    "model in another --state folder"
                )
                # A topic may no longer hold the records to begin again from.
                if not guards.values.in_topic:
                    raise UsageError(problem)
                log.warning("%s", problem)


def _ordering_option(settings: Settings, model: Model | None) -> str | None:
    """The setting that makes the fit take the last rows for the latest, if one does."""
    shape = vars(settings) | (shape_of(model) if model else {})
    if shape["model"] in ("adaptive", "lms", "forecast"):
        return f"--model {shape['model']}"
    spans = ("window", "half_life", "lags", "key_expiry")
    return next((flag(name) for name in spans if isinstance(shape[name], int | float)), None)


def _guard_for(model: Model | None, sample: Sample | None, fields: Fields) -> ValueGuard:
    guard = ValueGuard()
    moments = getattr(pooled_of(model), "moments", None) if model and model.n else None
    if moments is not None and moments.weight:
        names = [*moments.feature_names, *fields.targets]
        means = np.append(moments.mean_x, moments.mean_y)
        spreads = np.sqrt(np.append(np.diag(moments.C_xx), np.diag(np.atleast_2d(moments.C_yy))))
        transform = step_of(model, "TransformTarget")
        for name, mean, spread in zip(names, means.tolist(), spreads.tolist(), strict=True):
            usual = mean - 2 * spread, mean + 2 * spread
            if name in fields.targets and transform:
                usual = transform._back(usual)
            if name in (*(fields.features or ()), *fields.targets):
                guard.history.vouch(name, *usual)
    elif sample is not None and len((rows := sample.scored()).row):
        for name, column in (
            rows.inputs | dict(zip(fields.targets, rows.y.T, strict=True))
        ).items():
            if column.dtype != object:
                guard.history.vouch(name, float(column.min()), float(column.max()))
    return guard
