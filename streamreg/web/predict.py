"""POST /predict: rows as JSON, read as the source's records are, to predictions."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamreg.engine.config.sources import time_options
from streamreg.engine.loop import Engine
from streamreg.errors import UsageError
from streamreg.kernels.text.records import RejectedRecord
from streamreg.models.protocol import Model, has_intervals
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.sources.formats.parser import Parser
from streamreg.sources.source import KEY, Batch, Reject
from streamreg.table import Floats, Labels
from streamreg.training.predictions import inputs_for, key_of, predict_batch
from streamreg.web.answers import HttpError
from streamreg.web.one_row import plain_names, plain_row, predict_row, takes_one_row

T = TypeVar("T")

MAX_ROWS = 50_000
# Rows times coefficients. Intervals need that many floats, and learning waits meanwhile.
MAX_CELLS = 2_000_000
DEFAULT_LEVEL = 0.95

_MOST_ERRORS = 20
_EXPECTED = "expected a JSON object for one row, or an array of objects"


class _AnyObject(msgspec.Struct, gc=False):
    """Skips what an object holds, so that a body is checked and counted in little memory."""


_count_rows = msgspec.json.Decoder(_AnyObject | list[_AnyObject]).decode
_split_rows = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Busy(Exception):
    """The model is learning, and the caller would not wait."""


class Predictor:
    """For one thread at a time. `seconds` is how long the model took for the last request."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._parser = Parser(FormatOptions())
        self.seconds = math.inf
        self._decoders: dict[tuple[str, ...], RecordDecoder] = {}

    def answer(self, body: bytes, query: Mapping[str, str], wait: bool = True) -> dict[str, Any]:
        """All the rows are predicted from one state of the model, or the request is refused."""
        trainer, level = self._engine.trainer, _level(query)
        if trainer.model is None or not trainer.counts.rows:
            raise HttpError(503, "the model has learned no row yet; try again when it has")
        if "level" not in query and self._has_intervals:
            level = DEFAULT_LEVEL
        found, learned = self._predict(body, query.get("key"), level, wait)
        return found | ({} if level is None else {"level": level}) | {"rows_learned": learned}

    def _predict(
        self, body: bytes, key: str | None, level: float | None, wait: bool
    ) -> tuple[dict[str, Any], int]:
        by_row = self._takes_one_row and (level is None or self._has_intervals)
        if by_row and key is None and (row := plain_row(body, self._plain_names)):
            found, learned = self._ask(wait, predict_row, row, level, {})
            if found:
                return found, learned
        records, many = self._records(body)
        batch = self._decode(records, key)
        if by_row and not many:
            keys = key_of(self._engine.trainer.model, batch, slice(1))
            keyed = {name: column.tolist()[0] for name, column in keys.items()}
            found, learned = self._ask(wait, predict_row, batch.x.dicts()[0], level, keyed)
            if found:
                return found, learned
        return self._predict_block(batch, many, level, wait)

    @cached_property
    def _takes_one_row(self) -> bool:
        return takes_one_row(self._engine.trainer.model)

    @cached_property
    def _has_intervals(self) -> bool:
        return has_intervals(self._engine.trainer.model)

    @cached_property
    def _plain_names(self) -> frozenset[str]:
        return plain_names(self._engine.trainer.model, self._engine.feed.fields)

    def _ask(self, wait: bool, predict: Callable[..., T], *arguments: Any) -> tuple[T, int]:
        """What `predict` makes of the model at rest, and how many rows that has learned."""
        trainer = self._engine.trainer
        if not trainer.lock.acquire(wait):
            raise Busy
        started = time.monotonic()
        try:
            return predict(trainer.model, *arguments), trainer.counts.rows
        finally:
            trainer.lock.release()
            self.seconds = time.monotonic() - started

    def _predict_block(
        self, batch: Batch, many: bool, level: float | None, wait: bool
    ) -> tuple[dict[str, Any], int]:
        targets = self._engine.trainer.targets
        asked = batch, level, len(targets)
        try:
            (batch, found), learned = self._ask(wait, _predict_within_limit, *asked)
        except UsageError as error:
            raise HttpError(400, f"{error}. Leave out ?level=") from None
        _refuse_any(batch.rejects)
        return {name: _shaped(values, targets, many) for name, values in found.items()}, learned

    def _records(self, body: bytes) -> tuple[list[bytes | None], bool]:
        if body.startswith(b"\0") or not body.strip():
            raise HttpError(400, f"the body holds no JSON; {_EXPECTED}")
        try:
            records: tuple[list[bytes | None], bool] = self._parser.parse(body, _split)
        except RejectedRecord as error:
            problem = error.args[1].removeprefix("expected one JSON object: ")
            raise HttpError(400, f"{problem}; {_EXPECTED}") from None
        return records

    def _decode(self, records: list[bytes | None], key: str | None) -> Batch:
        """A `key` serves all the rows, in place of their own field."""
        fields = self._engine.feed.fields
        reads_kafka_key = KEY in (fields.features or ())
        if key is not None and not (fields.tags or reads_kafka_key):
            raise HttpError(400, "this run has no model for each key; leave out ?key=")
        if key is None and fields.tags == (KEY,):
            raise HttpError(400, "this run has a model for each Kafka key; give one as ?key=")
        if key is None and reads_kafka_key:
            raise HttpError(400, f"{KEY} is a feature of this model; give it as ?key=")
        # If it is a feature, `key` is the Kafka key alone, and rows still have their --key field.
        tags = fields.tags if key is None or reads_kafka_key else (KEY,)
        if tags not in self._decoders:
            inputs = replace(inputs_for(self._engine.trainer.model, fields), tags=tags)
            try:
                self._decoders[tags] = RecordDecoder(inputs, time_options(self._engine.settings))
            except UsageError as error:
                raise HttpError(501, str(error)) from None
        keys: list[bytes | None] | None = None if key is None else [key.encode()] * len(records)
        parts = Labels(np.zeros(len(records), dtype=np.intp), ["request"])
        numbers = np.arange(len(records), dtype=np.int64)
        now = np.full(len(records), time.time_ns() // 1_000_000)
        batch = self._decoders[tags].decode(records, parts, numbers, keys, now)
        _refuse_any(batch.rejects)
        if batch.ignored:
            row = np.setdiff1d(numbers, batch.offsets)[0]
            raise HttpError(
                422, f"row {row} is a {' or '.join(batch.ignored)} event; expected a row"
            )
        return batch


def _predict_within_limit(
    model: Model, batch: Batch, level: float | None, targets: int
) -> tuple[Batch, dict[str, Floats]]:
    _check_rows(len(batch.x), MAX_CELLS // (len(model.feature_names) + 1))
    return predict_batch(model, batch, level, targets)


def _split(text: bytes) -> tuple[list[bytes | None], bool]:
    rows = _count_rows(text)
    if not isinstance(rows, list):
        return [text], False
    _check_rows(len(rows), MAX_ROWS)
    return list(map(bytes, _split_rows(text))), True


def _check_rows(rows: int, most: int) -> None:
    if rows > max(1, most):
        raise HttpError(413, f"{rows:,} rows are too many; send at most {max(1, most):,} at a time")


def _level(query: Mapping[str, str]) -> float | None:
    for name in query.keys() - {"level", "key"}:
        raise HttpError(400, f"the parameter {name!r} is unknown; expected level or key")
    text = query.get("level", "none")
    if text == "none":
        return None
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise HttpError(400, f"level is {text!r}; expected a probability such as 0.95, or none")


def _refuse_any(rejects: Sequence[Reject]) -> None:
    if not rejects:
        return
    first = sorted(rejects, key=lambda reject: reject.offset)[:_MOST_ERRORS]
    others = f" ({len(rejects):,} rows have errors)" if len(rejects) > 1 else ""
    raise HttpError(
        422,
        f"row {first[0].offset}: {first[0].detail}{others}",
        rejected=[{"row": r.offset, "reason": r.reason, "detail": r.detail} for r in first],
    )


def _shaped(values: Floats, targets: Sequence[str], many: bool) -> Any:
    columns = values.T.tolist() if many else values[0].tolist()
    return columns[0] if len(targets) == 1 else dict(zip(targets, columns, strict=True))
