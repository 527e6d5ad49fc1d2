"""Whether a run without `--labels` learns each id once, and which ids it starts with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import reads_topics
from streamreg.engine.config.terms import first_lag
from streamreg.errors import UsageError
from streamreg.join.learned_ids import LearnedIds
from streamreg.models.protocol import Model, lags_of
from streamreg.sources.source import Fields


def any_lag(settings: Settings, fields: Fields, model: Model | None) -> str | None:
    """The option or term by which a row's features depend on the rows just before it."""
    model = model or settings.own_model
    if settings.lags or lags_of(model):
        return "--lags"
    return first_lag(fields, model) or first_lag(fields, None)


def with_ids(settings: Settings, fields: Fields, model: Model | None) -> Fields:
    """`fields`, with a selection that says where the ids are, if there are any."""
    id, lag = id_of(settings, fields), any_lag(settings, fields, model)
    if settings.labels or settings.learn_updates or settings.id is False:
        return fields
    if id and lag:
        raise UsageError(
            f"{lag} does not work with --id alone, as a row that comes twice would move the lags "
            "on twice; leave one of them out"
        )
    by_key = not id and reads_topics(settings) and not settings.columns
    updates = bool(id or by_key) and not lag
    selection = replace(fields.selection, id=id, by_key=by_key, updates=updates)
    return replace(fields, selection=replace(selection, on_spark=bool(settings.spark)))


def id_of(settings: Settings, fields: Fields) -> str | None:
    return fields.old_name(settings.id) if settings.id else None


def learned_ids(
    settings: Settings, fields: Fields, rows: int, kept: Mapping[str, Any]
) -> LearnedIds | None:
    """`kept` is a checkpoint's run. Its `rows` may have been learned under other ids, or none."""
    if not (fields.selection.id or fields.selection.by_key):
        return None
    ids = LearnedIds(settings.max_pending, complete=not rows)
    if kept.get("ids") and kept["id"] == fields.selection.id:
        ids.set_state(kept["ids"])
    return ids


def check_same_id(
    settings: Settings, fields: Fields, kept: Mapping[str, Any], state: object
) -> None:
    id, joins = kept.get("id"), kept.get("join") is not None
    if id and (id, joins) != (id_of(settings, fields), bool(settings.labels)):
        use, labels = ("joins late labels", "with") if joins else ("learns rows once", "without")
        raise UsageError(
            f"the checkpoint in {state} {use} by --id {id}. Give that {labels} --labels, "
            "or begin a new model in another --state folder."
        )
