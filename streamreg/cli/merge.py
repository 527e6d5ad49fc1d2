"""`merge`: one model from those of separate streams."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from streamreg.engine.checkpoint.provenance import fingerprint, joined, overlap
from streamreg.engine.checkpoint.saved import Saved, open_saved, write_saved
from streamreg.engine.checkpoint.text_columns import as_from_run
from streamreg.engine.checks import check_writable
from streamreg.engine.config.keys import key_option
from streamreg.engine.config.models import shape_of
from streamreg.engine.config.settings import flag
from streamreg.engine.config.values import Place, spelled
from streamreg.errors import UsageError
from streamreg.models.protocol import takes_keys

log = logging.getLogger("streamreg")


def merge_saved(paths: Sequence[Place], destination: Path) -> None:
    if len(paths) < 2:
        raise UsageError("merge needs at least two models")
    check_writable("--save", destination)
    models = [open_saved(path) for path in paths]
    if any(saved.fields.categorical for saved in models):
        models = [as_from_run(saved) for saved in models]
    for (path, one), (other_path, other) in combinations(zip(paths, models, strict=True), 2):
        problem = "they are the same" if _same(path, other_path) else _conflict(one, other)
        if problem:
            raise UsageError(f"cannot merge {path} and {other_path}: {problem}")
    merged, origins = models[0], tuple(mark for saved in models for mark in saved.origins)
    for path, other in zip(paths[1:], models[1:], strict=True):
        try:
            merged.model.merge(other.model)
        except (TypeError, ValueError) as error:
            raise UsageError(f"cannot merge {path} into {paths[0]}: {error}") from error
    fields = next((saved.fields for saved in models if saved.fields.targets), merged.fields)
    position = joined(saved.position for saved in models)
    read_before = joined(saved.read_before for saved in models)
    whole = Saved(merged.model, fields, position, origins=origins, read_before=read_before)
    write_saved(destination, whole)
    log.info("Wrote %s: %d models, %s rows", destination, len(models), f"{merged.model.n:,}")


def _same(one: Place, other: Place) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.samefile(other)
    return one == other


def _conflict(one: Saved, other: Saved) -> str | None:
    mine, theirs = one.fields, other.fields
    if mine.targets and theirs.targets and mine.targets != theirs.targets:
        return f"one predicts {spelled(mine.targets)}, the other {spelled(theirs.targets)}"
    if odd := sorted(set(mine.features or ()) ^ set(theirs.features or ())):
        return f"only one of them reads {spelled(odd)}, which would count as 0 in the other's rows"
    if difference := _other_setting(one, other):
        return difference
    if both := overlap(one.position, other.position):
        return (
            f"both have learned from {spelled(both[:10])}, so rows would count twice. "
            "Give each run its own --partitions or files"
        )
    ours, others = ({fingerprint(saved.model), *saved.origins} for saved in (one, other))
    if (one.origins or other.origins) and ours & others:
        return "both hold the rows of one --init model, which would count twice. Give it to one run"
    if both := overlap(*(joined([saved.position, saved.read_before]) for saved in (one, other))):
        return (
            f"both hold rows of {spelled(both[:10])}, counting those that came with an --init "
            "model, so rows would count twice. Give each run its own --partitions or files"
        )
    return None


def _other_setting(one: Saved, other: Saved) -> str | None:
    ours, theirs = _settings(one), _settings(other)
    for name, value in ours.items():
        if name in theirs and (value or None) != (theirs[name] or None):
            return f"{flag(name)} is {spelled(value)} in one, {spelled(theirs[name])} in the other"
    return None


def _settings(saved: Saved) -> dict[str, Any]:
    fields = saved.fields
    settings = shape_of(saved.model) | {"categorical": tuple(sorted(fields.categorical))}
    # A model from Python does not name these columns, nor usually its target.
    if fields.targets:
        settings |= {"weight": fields.weight, "time": fields.time}
    if fields.tags or not takes_keys(saved.model):
        settings |= dict.fromkeys(("absorb", "key"), spelled(()))
        settings[key_option(saved.model)] = spelled(fields.tags)
    # A topic's own key and timestamp may be any column in the files of another run.
    return {name: v for name, v in settings.items() if v not in ("kafka.key", "kafka.timestamp")}
