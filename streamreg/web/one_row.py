"""A request for one row, which the model's row methods answer in a fraction of a block's time.

A row of plain numbers goes to them as it is. Whatever else a body holds is read by the decoder of
records, and every error is explained by way of a block.
"""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

from streamreg.kernels.base.limits import MAX_RECORD_BYTES, MAX_VALUE
from streamreg.models.protocol import Model, estimator_of, has_user_steps, reads_time, takes_keys
from streamreg.models.river_model import RiverModel
from streamreg.sources.source import METADATA, Fields

Row = dict[str, Any]

_read = msgspec.json.Decoder(dict[str, Annotated[float, msgspec.Meta(ge=-MAX_VALUE, le=MAX_VALUE)]])


def takes_one_row(model: Model | None) -> bool:
    """The others need a block to order their targets, take their times or explain their errors."""
    is_foreign = isinstance(model, RiverModel) or has_user_steps(model)
    return not (is_foreign or reads_time(model) or hasattr(estimator_of(model), "target_names"))


def plain_names(model: Model | None, fields: Fields) -> frozenset[str]:
    """The features, or none if a number in a record may mean anything but itself."""
    names = frozenset(fields.features or ())
    is_read_further = fields.categorical or fields.dates or fields.renamed or fields.missing_values
    needs_more = takes_keys(model) or not names.isdisjoint(METADATA)
    return names if fields.settled and not (is_read_further or needs_more) else frozenset()


def plain_row(body: bytes, names: frozenset[str]) -> Row | None:
    """The row, if the body is an object of these names alone, each with a number in range."""
    if not names or len(body) > MAX_RECORD_BYTES:
        return None
    try:
        row: Row = _read.decode(body)
    except ValueError:
        return None
    return row if row.keys() == names else None


def predict_row(model: Any, row: Row, level: float | None, key: Row) -> dict[str, Any] | None:
    """None if the model refuses the row."""
    try:
        answer = {"prediction": float(model.predict_one(row, **key))}
        if level is not None:
            answer["low"], answer["high"] = map(float, model.predict_interval(row, level, **key))
    except ValueError:
        return None
    return answer
