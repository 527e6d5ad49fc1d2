"""Predictions and rejects as lines of JSON or CSV."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from streamreg.sources.source import Reject
from streamreg.table import Floats, Labels

if TYPE_CHECKING:
    from numpy.typing import NDArray

Columns = dict[str, "Labels | Floats | NDArray[np.int64]"]

_PREVIEW_BYTES = 200


def per_target(name: str, targets: Sequence[str], values: Floats) -> Columns:
    """`values` as the column `name`, or as `name_<target>` for each of several targets."""
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    return {f"{name}_{target}": values[:, i] for i, target in enumerate(targets)}


def origins(parts: Labels, offsets: NDArray[np.int64], in_topic: bool) -> Columns:
    """The columns that say which record each row came from."""
    if not in_topic:
        return {"file": parts, "line": offsets}
    named = [label.rpartition("/") for label in parts.labels]
    partitions = np.array([int(number) for _, _, number in named], dtype=np.int64)
    topics = Labels(parts.codes, [topic for topic, _, _ in named])
    return {"topic": topics, "partition": partitions[parts.codes], "offset": offsets}


def lines(columns: Columns, as_csv: bool) -> bytes:
    """One line for each row, with null or an empty cell for NaN."""
    import polars as pl

    series = []
    for name, column in columns.items():
        if isinstance(column, Labels):
            labels = [_cell(label) if as_csv else _printable(label) for label in column.labels]
            series.append(pl.Series(name, labels, dtype=pl.String).gather(column.codes))
        else:
            series.append(pl.Series(name, np.ascontiguousarray(column), nan_to_null=True))
    text = io.BytesIO()
    if as_csv:
        pl.DataFrame(series).write_csv(text, include_header=False)
    else:
        pl.DataFrame(series).write_ndjson(text)
    return text.getvalue()


def csv_header(columns: Columns) -> bytes:
    import polars as pl

    return pl.DataFrame(schema=[_cell(name) for name in columns]).write_csv().encode()


def dead_letter(reject: Reject, in_topic: bool, most_bytes: int | None) -> bytes:
    topic, _, partition = reject.part.rpartition("/")
    letter: dict[str, object] = (
        {"topic": topic, "partition": int(partition), "offset": reject.offset}
        if in_topic
        else {"file": _printable(reject.part), "line": reject.offset}
    )
    raw = reject.raw[:most_bytes]
    letter["reason"] = _printable(reject.reason)
    letter["detail"] = _printable(reject.detail)
    letter["preview"] = raw[:_PREVIEW_BYTES].decode(errors="replace")
    letter["raw_base64"] = base64.b64encode(raw).decode()
    if len(raw) < len(reject.raw):
        letter["truncated"] = True
    return msgspec.json.encode(letter) + b"\n"


def _printable(text: str) -> str:
    # A file's name need not be valid Unicode.
    return text.encode(errors="replace").decode()


def _cell(text: str) -> str:
    # A spreadsheet would run such a cell as a formula.
    formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and text != "-"
    return _printable("'" + text if formula else text)
