"""Fits a saved model to the columns of files, such as the text behind `column=category`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from streamreg.engine.checkpoint.saved import Saved, open_saved, with_code
from streamreg.engine.config.keys import no_key_column
from streamreg.engine.config.models import inputs_of
from streamreg.engine.config.own_model import with_own_model
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_batches
from streamreg.engine.config.values import Place
from streamreg.errors import UsageError
from streamreg.models.protocol import is_forecaster, takes_keys
from streamreg.sources.source import KEY


def open_for_files(path: Place, settings: Settings, files: Sequence[str]) -> Saved:
    """A saved model with its user's code, and with the fields that `files` have by `settings`."""
    saved = with_code(open_saved(path, to_read_columns=True), with_own_model(settings), path)
    saved = with_text_columns(saved, settings, files)
    model, kept = saved.model, saved.fields
    if settings.key and not takes_keys(model):
        raise UsageError(f"{path} has no model for each key; leave out --key")
    if takes_keys(model) and not settings.key and kept.tags in ((), (KEY,)):
        raise no_key_column(model, path, "--key")
    fields = replace(
        kept,
        time=settings.time or kept.time,
        tags=(settings.key,) if settings.key else kept.tags,
        renamed=kept.renamed | dict(settings.rename),
        missing_values=settings.missing_values or kept.missing_values,
    )
    return replace(saved, fields=fields)


def as_from_run(saved: Saved) -> Saved:
    """`saved` with the `OneHot` that a run on the same columns would have had."""
    if saved.fields != inputs_of(saved.model):
        return saved
    from streamreg.features.text_inputs import reading_text

    # A forecaster reads text itself.
    model = saved.model if is_forecaster(saved.model) else reading_text(saved.model)
    return replace(saved, model=model, fields=inputs_of(model))


def with_text_columns(saved: Saved, settings: Settings, sources: Sequence[str]) -> Saved:
    """`as_from_run`, unless `sources` hold the features ready made."""
    reading = as_from_run(saved)
    other_columns = reading.fields.features != saved.fields.features
    return saved if other_columns and has_features(saved, settings, sources) else reading


def has_features(saved: Saved, settings: Settings, sources: Sequence[str]) -> bool | None:
    """None if it is unknown: only a regular file can be looked into and then read again."""
    if not (sources and Path(sources[0]).is_file()):
        return None
    fields = replace(saved.fields, targets=(), renamed=dict(settings.rename))
    try:
        return any(len(batch.x) for batch in islice(file_batches(sources[:1], settings, fields), 1))
    except UsageError:
        return False
