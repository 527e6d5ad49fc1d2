"""A request for one row of plain numbers, which the model's own row methods take as it is.

Reading it as a block of one would cost many times its prediction. Whatever else a body holds,
and every error, is left to the decoder of records.
"""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

from streamreg.kernels.base.limits import MAX_RECORD_BYTES, MAX_VALUE
from streamreg.models.protocol import Model, has_user_steps, reads_time, takes_keys
from streamreg.models.river_model import RiverModel
from streamreg.sources.source import METADATA, Fields

Row = dict[str, float]

_read = msgspec.json.Decoder(dict[str, Annotated[float, msgspec.Meta(ge=-MAX_VALUE, le=MAX_VALUE)]])


def plain_names(model: Model, fields: Fields) -> frozenset[str]:
    """The features, or none if a number in a record may mean anything but itself."""
    names = frozenset(fields.features or ())
    is_read_further = fields.categorical or fields.dates or fields.renamed or fields.missing_values
    needs_more = reads_time(model) or takes_keys(model) or not names.isdisjoint(METADATA)
    is_foreign = isinstance(model, RiverModel) or has_user_steps(model)
    has_one_target = len(fields.targets) <= 1 and not hasattr(model, "target_names")
    is_plain = (
        fields.settled and has_one_target and not (is_read_further or needs_more or is_foreign)
    )
    return names if is_plain else frozenset()


def plain_row(body: bytes, names: frozenset[str]) -> Row | None:
    """The row, if the body is an object of these names alone, each with a number in range."""
    if not names or len(body) > MAX_RECORD_BYTES:
        return None
    try:
        row: Row = _read.decode(body)
    except ValueError:
        return None
    return row if row.keys() == names else None


def predict_row(model: Any, row: Row, level: float | None) -> dict[str, Any] | None:
    """None if the model refuses the row."""
    try:
        answer = {"prediction": float(model.predict_one(row))}
        if level is not None:
            answer["low"], answer["high"] = map(float, model.predict_interval(row, level))
    except ValueError:
        return None
    return answer
