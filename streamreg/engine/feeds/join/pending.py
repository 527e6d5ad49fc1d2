"""A predicted row as the join keeps it, and as a batch again once it has its label."""

from __future__ import annotations

import msgspec
import numpy as np

from streamreg.frames import as_labels
from streamreg.join import Columns, LabelJoin
from streamreg.join.label_join import Joined
from streamreg.join.waiting import objects
from streamreg.sources.source import Batch, Fields
from streamreg.table import Labels, Table
from streamreg.training.trainer import Issued


def to_columns(batch: Batch, fields: Fields, issued: Issued) -> Columns:
    names = _numeric(fields)
    order = slice(None) if batch.x.names == names else [batch.x.names.index(n) for n in names]
    columns: Columns = {
        "x": batch.x.values[:, order],
        **issued._asdict(),
        "part": objects(batch.parts.tolist()),
        "offset": batch.offsets,
    }
    columns |= {f"text {name}": objects(batch.x.text[name].tolist()) for name in fields.categorical}
    columns |= {f"tag {name}": objects(batch.tags[name].tolist()) for name in fields.tags}
    return columns | {name: c for name, c in (("w", batch.w), ("t", batch.t)) if c is not None}


def to_batch(joined: Joined, fields: Fields, id_name: str) -> Batch:
    """The original bytes are not kept, so a row's `raw` is its values as JSON."""
    ids, rows, labels = joined
    names, y = _numeric(fields), labels["y"]
    text = {name: rows[f"text {name}"] for name in fields.categorical}
    tags = {name: rows[f"tag {name}"] for name in fields.tags}

    def raw(row: int) -> bytes:
        record = {id_name: ids[row]} | {name: c[row] for name, c in (tags | text).items()}
        numbers = [*rows["x"][row].tolist(), *y[row].tolist()]
        return msgspec.json.encode(record | dict(zip(names + fields.targets, numbers, strict=True)))

    return Batch(
        x=Table(names, rows["x"], {name: as_labels(c.tolist()) for name, c in text.items()}),
        y=y,
        parts=as_labels(rows["part"].tolist()),
        offsets=rows["offset"],
        raw=raw,
        w=rows.get("w"),
        t=rows.get("t"),
        tags={name: Labels(np.arange(len(c)), c.tolist()) for name, c in tags.items()},
    )


def to_issued(joined: Joined) -> Issued:
    """Rows from a checkpoint of format 1 have no baselines and no notes."""
    rows = joined.rows
    unknown = np.full((*rows["predicted"].shape, 2), np.nan)
    baselines = rows.get("baselines", unknown)
    return Issued(rows["predicted"], rows["warm"], baselines, rows.get("notes"))


def is_readable(join: LabelJoin) -> bool:
    """Whether the records in a checkpoint's join have the columns that all records have."""
    of_rows = {"x": ("f", 2), "part": ("O", 1), "offset": ("i", 1), "warm": ("b", 1)}
    of_rows["predicted"] = "f", 2
    wanted = (join.pending, of_rows), (join.early, {"y": ("f", 2)})
    return all(own.items() <= side.layout.items() for side, own in wanted if len(side))


def _numeric(fields: Fields) -> tuple[str, ...]:
    return tuple(name for name in fields.features or () if name not in fields.categorical)
