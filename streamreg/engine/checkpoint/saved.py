"""A model on disk with the columns that it reads, whoever saved it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from streamreg.engine.checkpoint.store import read_newest
from streamreg.engine.config.keys import spell_keys
from streamreg.engine.config.models import inputs_of
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.values import Place
from streamreg.errors import StreamregError, UsageError
from streamreg.metrics import Sample
from streamreg.models.protocol import Model
from streamreg.persist import incompatible, write_document
from streamreg.sources.source import Fields, Position
from streamreg.state import typed

LABELS = "labels"
"""The key in a position's `identity` that holds the position of the labels."""


@dataclass(frozen=True)
class Saved:
    model: Any
    fields: Fields
    """`targets` is empty if the file does not name them, as after `streamreg.save`."""
    position: Position | None
    sample: Sample | None = None
    origins: tuple[str, ...] = ()
    """Fingerprints of the saved models that it was started from."""
    run: Mapping[str, Any] = field(default_factory=dict)
    """The rest of a checkpoint, if it was read from one."""
    read_before: Position | None = None
    """The files and partitions that its `origins` had learned from."""


def open_saved(path: Place, to_read_columns: bool = False) -> Saved:
    """The model in a file, or in the newest sound checkpoint of a state."""
    document = read_newest(path)
    with sound(path):
        saved = from_document(document)
    if saved.model is None:
        raise StreamregError(f"{path} has not learned anything yet")
    return for_records(saved, path, to_read_columns)


def as_saved(model: Model, owner: object) -> Saved:
    """A model that has learned in this process, as if it had come from `streamreg.save`."""
    return for_records(Saved(model, inputs_of(model), None), owner, to_read_columns=True)


def for_records(saved: Saved, owner: object, to_read_columns: bool) -> Saved:
    spell_keys(saved.model, owner)
    if to_read_columns and saved.fields.features is None:
        raise UsageError(
            f"the features of {owner} have no names to find columns by. "
            "Learn it from dicts or frames, or with feature_names=."
        )
    return saved


def with_code(saved: Saved, settings: Settings, owner: object) -> Saved:
    """`saved` in the user's own model, which brings the code that a file does not hold."""
    from streamreg.restore import missing_code, restore

    if settings.own_model is not None:
        model = restore(settings.own_model, saved.model, owner, settings.allow_pickle)
        return replace(saved, model=model)
    if name := missing_code(saved.model):
        raise UsageError(
            f"{owner} was learned with {name}, and holds none of your code. Give that model "
            "again, to streamreg.run or as --model package.module:name"
        )
    return saved


@contextmanager
def sound(path: object) -> Iterator[None]:
    """Explains a document whose checksum is right, but which lacks a part or has a wrong one."""
    try:
        yield
    except StreamregError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise incompatible(path, f"it is not as streamreg writes it ({error!r})") from error


def from_document(document: dict[str, Any]) -> Saved:
    model, fields, position = document["model"], document.get("fields"), document.get("position")
    if model is not None and not hasattr(model, "predict_learn_many"):
        raise TypeError(f"its model is a {type(model).__name__}")
    try:
        position = msgspec.convert(position, Position)
    except msgspec.ValidationError:
        position = None  # streamreg.save keeps whatever its caller calls a position
    fields = msgspec.convert(fields, Fields) if fields else inputs_of(model)
    sample, origins = document.get("sample"), document.get("origins", ())
    typed(sample, Sample | None)
    positions_in(position)  # so that a malformed one is refused here
    read_before = msgspec.convert(document.get("read_before"), Position | None)
    return Saved(model, fields, position, sample, origins, document.get("run", {}), read_before)


def to_document(saved: Saved) -> dict[str, Any]:
    position = saved.position and asdict(saved.position)
    # What is passed through, and which records are chosen, belong to a run and not to its model.
    fields = asdict(replace(saved.fields, passed=()))
    del fields["selection"]
    document = {"model": saved.model, "position": position, "fields": fields}
    if saved.read_before:
        document["read_before"] = asdict(saved.read_before)
    return document | {"sample": saved.sample, "origins": saved.origins}


def positions_in(position: Position | None) -> tuple[Position | None, Position | None]:
    """That of the rows, and that of the labels."""
    if position is None or LABELS not in position.identity:
        return position, None
    identity = dict(position.identity)
    labels = Position(**identity.pop(LABELS)["position"])
    return Position(position.offsets, identity), labels


def write_saved(path: Path, saved: Saved) -> None:
    try:
        write_document(path, to_document(saved))
    except OSError as error:
        raise StreamregError(
            f"cannot write {path}: {error.strerror}. Check its folder and its disk."
        ) from error
