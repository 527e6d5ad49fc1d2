"""`report`: a saved model's table and pictures, as one page."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamreg.engine.checkpoint.saved import Saved, open_saved
from streamreg.engine.checkpoint.text_columns import open_for_files
from streamreg.engine.checks import check_writable
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_batches, is_topic
from streamreg.engine.output.reject_log import RejectLog
from streamreg.errors import StreamregError, UsageError
from streamreg.metrics import Sample
from streamreg.models.protocol import lag_terms_of, lags_of
from streamreg.plots.page import page
from streamreg.sources.source import Batch
from streamreg.table import Rows
from streamreg.training.predictions import predict_some
from streamreg.training.rejects import BadRows, sparing_others

log = logging.getLogger("streamreg")


def write_report(settings: Settings, model: Path, files: Sequence[str], output: Path) -> None:
    check_writable("--output", output)
    # The suffix keeps a slip of the hand from overwriting a model or a data file.
    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--output is {output}; expected a name that ends in .html")
    if any(map(is_topic, files)):
        raise UsageError("report reads files; for a topic, report on the --state folder of its run")
    saved = open_for_files(model, settings, files) if files else open_saved(model)
    targets = saved.fields.targets or settings.target
    held_out = _score(saved, settings, files) if files else None
    html = page(model.resolve().name, saved.model, targets, saved.sample, held_out)
    output.write_text(html, encoding="utf-8", errors="backslashreplace")
    log.info("Wrote %s", output)


def _score(saved: Saved, settings: Settings, files: Sequence[str]) -> Sample:
    """The model's predictions for the labelled rows of some files."""
    kept = saved.fields
    if not kept.targets and len(settings.target) != 1:
        raise UsageError("this model does not name its target; give --target with one column")
    if kept.targets and settings.target not in ((), kept.targets, (kept.target_term,)):
        raise UsageError(
            f"this model predicts {', '.join(kept.targets)}; leave out --target, "
            f"and use --rename OLD=NEW if the files call it something else"
        )
    fields = replace(kept, targets=kept.targets or settings.target).for_gaps(None)
    sample, reject_log, records = Sample(warmup=0), RejectLog(), 0
    sample.target_names = list(fields.targets) if isinstance(saved.model.intercept, dict) else []
    for batch in file_batches(files, settings, fields):
        reject_log.show(batch.rejecting(_score_batch(saved, batch, sample)).rejects)
        records += len(batch.x) + len(batch.rejects)
    if not sample.rows:
        raise StreamregError("nothing was scored: no record has a target and all the features")
    if sample.rows < records:
        log.warning("%s records were rejected or have no target", f"{records - sample.rows:,}")
    sample.record()
    return sample


def _score_batch(saved: Saved, batch: Batch, sample: Sample) -> BadRows:
    model, predicted = saved.model, np.full(batch.y.shape, np.nan)
    lags = lags_of(model)

    def predict(rows: Rows) -> None:
        predicted[rows] = predict_some(model, batch, rows, advance=True)[0]

    # As in a run, lags of the features move on over unlabelled rows too.
    advancing = not lags.target if lags else bool(lag_terms_of(model))
    usable = np.flatnonzero(~np.isnan(batch.y).any(axis=1) | advancing)
    refused = sparing_others(predict, usable)
    waiting = np.flatnonzero(~np.isnan(batch.y - predicted).any(axis=1))
    while len(waiting):
        rows, waiting = np.split(waiting, [sample.rows_to_next_point])
        w, t = (None if column is None else column[rows] for column in (batch.w, batch.t))
        sample.update_many(batch.x.take(rows), batch.y[rows], predicted[rows], w, t)
    return refused
