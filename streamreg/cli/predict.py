"""`predict`: one line of output for each record of input."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

from streamreg.engine.checkpoint.saved import Saved
from streamreg.engine.checkpoint.text_columns import open_for_files
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_batches, is_topic
from streamreg.engine.config.values import Place
from streamreg.engine.output import encoding
from streamreg.engine.output.reject_log import RejectLog
from streamreg.errors import StreamregError, UsageError
from streamreg.models.protocol import (
    estimator_of,
    is_exact,
    is_forecaster,
    lag_terms_of,
    lags_of,
)
from streamreg.sources.source import Batch
from streamreg.table import Floats
from streamreg.training.predictions import inputs_for, predict_batch
from streamreg.training.unseen import Unseen

log = logging.getLogger("streamreg")


def predict_files(
    settings: Settings, model: Place, files: Sequence[str], level: float | None, as_json: bool
) -> None:
    if level is not None and not 0 < level < 1:
        raise UsageError(f"--interval is {level:g}; expected a level between 0 and 1, such as 0.95")
    if any(map(is_topic, files)):
        raise UsageError("predict reads files; for a topic, use run with --init and --predictions")
    saved = open_for_files(model, settings, files)
    if (lags := lags_of(saved.model)) and lags.target:
        raise UsageError(f"{model} uses earlier targets; use run with --init and --predictions")
    if is_exact(saved.model) and settings.missing:
        estimator_of(saved.model).reconfigure(missing=settings.missing)
    elif settings.missing == "impute" and not is_forecaster(saved.model):
        raise UsageError(
            f"--missing impute is for exact models and forecasters, and {model} holds another kind"
        )
    reject_log, records, rejected = RejectLog(), 0, 0
    new_categories = Unseen(saved.model, with_keys=False)
    targets = max(1, len(saved.fields.targets))
    fields = inputs_for(saved.model, saved.fields)
    if any(lag._target_name is not None for lag in lag_terms_of(saved.model)):
        # The earlier targets that the files hold are lags of the later rows.
        fields = replace(fields, targets=saved.fields.targets)
    fields = fields.for_gaps(settings.missing) if settings.missing else fields
    for batch in file_batches(files, settings, fields, optional_targets=True):
        batch, found = predict_batch(saved.model, batch, level, targets, advance=True)
        encoding.print_lines(_columns(saved, batch, found), as_json, first=not records)
        reject_log.show(batch.rejects)
        new_categories.count(batch)
        records += len(batch.x) + len(batch.rejects)
        rejected += len(batch.rejects)
    if rejected == records:
        fate = "every record was rejected" if records else "the input has no records"
        raise StreamregError(f"nothing was predicted: {fate}. Check the input.")
    for name, new in new_categories.categories.items():
        log.warning(
            "in %s rows %s is a category that the model has no coefficient for, such as %r",
            *(f"{new.rows:,}", name, new.example[:60]),
        )
    if rejected:
        log.warning("%s of %s records have no prediction", f"{rejected:,}", f"{records:,}")


def _columns(saved: Saved, batch: Batch, found: dict[str, Floats]) -> encoding.Columns:
    columns: encoding.Columns = {}
    for name, values in found.items():
        columns |= encoding.per_target(name, saved.fields.targets, values)
    return encoding.record_origins(batch) | encoding.with_gaps(batch, columns)
