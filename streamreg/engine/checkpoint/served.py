"""A checkpoint or a saved model, opened only to answer requests."""

from __future__ import annotations

import copy
from collections import Counter
from dataclasses import replace

from streamreg.engine.checkpoint.history import written_at
from streamreg.engine.checkpoint.protocol import Document
from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.checkpoint.saved import for_records, from_document, sound, with_code
from streamreg.engine.checkpoint.text_columns import as_from_run
from streamreg.engine.config.guards import build_guards
from streamreg.engine.config.settings import Settings
from streamreg.engine.journal import Journal
from streamreg.errors import UsageError
from streamreg.metrics import Scoreboard
from streamreg.models.protocol import Model, is_forecaster, takes_keys
from streamreg.sources.source import KEY, Fields
from streamreg.training.trainer import Counts, Trainer

_UNNAMED_TARGET = ("y",)


def with_own_copy(settings: Settings) -> Settings:
    """Opening a checkpoint fills the user's model in place, and requests may be reading it."""
    try:
        return replace(settings, own_model=copy.deepcopy(settings.own_model))
    except (TypeError, copy.Error) as error:
        raise UsageError(
            f"your model cannot be copied, which serving its checkpoints needs: {error}. "
            "Give the step that holds this a __deepcopy__ method."
        ) from error


def start_to_serve(settings: Settings, document: Document | None, owner: object) -> Start:
    """The model is as it was saved. Of `settings`, only those about reading a request count."""
    with sound(owner):
        saved = from_document(document or {"model": None, "fields": {"targets": settings.target}})
        run = (document or {}).get("run", {})
        if saved.model is not None and run.get("rows", True):
            saved = with_code(for_records(saved, owner, True), with_own_copy(settings), owner)
            saved = saved if run else as_from_run(saved)
        else:
            saved = replace(saved, model=None)
        model, fields = saved.model, _fields(saved.fields, saved.model, settings)
        counts = Counts(
            run.get("rows", model.n if model else 0),
            unlabelled=run.get("unlabelled", 0),
            rejected=Counter(run.get("rejected")),
            ignored=Counter(run.get("ignored")),
        )
        # With no sources, nothing that is built from these settings looks into a file.
        shown = replace(
            settings,
            sources=(),
            target=fields.targets,
            name=settings.name or run.get("name"),
            model="forecast" if is_forecaster(model) else settings.model,
            time_format=settings.time_format or run.get("time_format"),
            metric_window=run.get("metric_window", settings.metric_window),
        )
        trainer = Trainer(model, run.get("scores") or Scoreboard(), None, counts, fields.targets)
        return Start(
            shown,
            trainer,
            build_guards(shown, fields, model, None, run),
            fields,
            saved.position,
            group=None,
            join=run.get("join"),
            journal=Journal.of({"run": run}),
            written=written_at(document or {}),
        )


def _fields(kept: Fields, model: Model | None, settings: Settings) -> Fields:
    """A model from Python names neither its target nor the columns of its time and its keys."""
    key = settings.key or settings.absorb
    tags = kept.tags or (((key or KEY),) if takes_keys(model) else ())
    return replace(
        kept,
        targets=kept.targets or _UNNAMED_TARGET,
        time=kept.time or settings.time,
        tags=tags,
        renamed=kept.renamed | dict(settings.rename),
    )
