"""The columns of published predictions, and the keys of their records."""

from __future__ import annotations

from dataclasses import replace
from itertools import repeat

import numpy as np

from streamreg.engine.config.settings import Settings
from streamreg.engine.output import encoding
from streamreg.kernels.text.byte_slices import ByteSlices, as_slices
from streamreg.sources.source import KEY, Batch, Objects, Traits
from streamreg.table import Floats, Labels
from streamreg.training.trainer import Scored

# A longer key might not fit the topic, and its record would then stop every restart.
MAX_KEY_BYTES = 4096


class PredictionFormat:
    """Lays out what a run with these settings publishes about each row."""

    def __init__(self, settings: Settings, traits: Traits) -> None:
        self._name, self._targets, self._traits = settings.model_name, settings.target, traits
        self._forecasts = settings.model == "forecast"
        self._has_bounds = self._forecasts or settings.interval is not None
        self._tags = ["key"] * bool(settings.key or settings.absorb) + ["id"] * bool(settings.id)
        self._passed = [name for name in settings.passthrough if name != KEY]

    def columns(self, scored: Scored) -> encoding.Columns:
        columns, provenance = self._results(scored), self._provenance(scored)
        for field in self._passed:
            name = field
            while name in columns or name in provenance:
                name = f"record_{name}"
            columns[name] = scored.batch.passed[field]
        return columns | provenance

    def csv_headers(self) -> tuple[list[str], list[str]]:
        """The names of all the columns, and of those that a file has to have."""
        none, y = Batch.concat([]), np.empty((0, len(self._targets)))
        passed = dict.fromkeys(self._passed, np.empty(0, dtype=object))
        none = replace(none, y=y, t=np.empty(0), tags={"": none.parts}, passed=passed)
        scored = Scored(none, y, np.hstack([y, y]), none.offsets)
        names = list(self.columns(scored))
        return names, names[: -len(self._provenance(scored))]

    def keys(self, batch: Batch) -> ByteSlices:
        """Each source record's own key, or its origin if it has none."""
        keys = batch.passed.get(KEY)
        own = as_slices([None] * len(batch.x) if keys is None else keys.tolist())
        lacking = np.flatnonzero((own.sizes < 0) | (own.sizes > MAX_KEY_BYTES))
        if not len(lacking):
            return own
        made = encoding.row_keys(batch.parts.take(lacking), batch.offsets[lacking], self._traits)
        if len(made) == len(own):
            return made
        chosen = np.arange(len(own))
        chosen[lacking] = len(own) + np.arange(len(made))
        picked: ByteSlices = (own + made)[chosen]
        return picked

    def _results(self, scored: Scored) -> encoding.Columns:
        batch, tags = scored.batch, list(scored.batch.tags.values())
        columns = encoding.origins(batch.parts, batch.offsets, self._traits)
        columns |= {role: tags[0 if role == "key" else -1] for role in self._tags}
        columns |= encoding.per_target("prediction", self._targets, scored.predicted)
        columns |= encoding.per_target("actual", self._targets, batch.y)
        if self._has_bounds and scored.bounds is not None:
            for side, values in zip(("low", "high"), np.hsplit(scored.bounds, 2), strict=True):
                columns |= encoding.per_target(side, self._targets, values)
        if self._forecasts and batch.t is not None:
            columns["time"] = _written_times(batch.t)
        return columns

    def _provenance(self, scored: Scored) -> encoding.Columns:
        assert scored.rows is not None
        name = Labels(np.zeros(len(scored.rows), dtype=np.intp), [self._name])
        columns: encoding.Columns = {"model": name, "rows": scored.rows}
        if self._traits.partitioned:
            keys = scored.batch.passed.get(KEY)
            columns["record_key"] = _as_text(keys, len(scored.rows))
        return columns


def _as_text(keys: Objects | None, rows: int) -> Objects | Floats:
    if keys is None or not (given := np.not_equal(keys, np.array(None))).any():
        return np.full(rows, np.nan)
    texts = np.full(rows, None)
    texts[given] = list(map(str, keys[given].tolist(), repeat("utf-8"), repeat("backslashreplace")))
    return texts


def _written_times(seconds: Floats) -> Labels:
    distinct, codes = np.unique(
        np.rint(1000 * seconds).astype("datetime64[ms]"), return_inverse=True
    )
    times = [f"{time.removesuffix('.000')}Z" for time in np.datetime_as_string(distinct).tolist()]
    return Labels(codes, times)
