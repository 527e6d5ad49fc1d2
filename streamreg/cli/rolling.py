"""`rolling`: the fit after each record of some files, of which only the windows are kept."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamreg.engine.checkpoint.resume import wanted_fields
from streamreg.engine.checks import check
from streamreg.engine.config.guards import check_first_dates
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_batches, reads_topics
from streamreg.engine.output import encoding
from streamreg.engine.output.reject_log import RejectLog
from streamreg.errors import StreamregError, UsageError, as_usage_error
from streamreg.models.rolling import OutOfOrder, RollingFits
from streamreg.models.rolling.groups import combined, group_rows, renumbered
from streamreg.sources.source import FILES, Batch, Fields
from streamreg.training.guards import OrderGuard

log = logging.getLogger("streamreg")


def roll_files(
    settings: Settings,
    files: Sequence[str],
    by: Sequence[str],
    min_rows: int | None,
    stats: Sequence[str],
    as_json: bool,
) -> None:
    settings = replace(settings, sources=tuple(files))
    fields = _fields(settings, _items(by))
    if not (fields.time or settings.keep_order):
        check_first_dates(settings, OrderGuard("a rolling fit"))
    table = _Table(settings, fields, min_rows, _items(stats))
    reject_log, records, rejected = RejectLog(), 0, 0
    for batch in file_batches(files, settings, fields):
        encoding.print_lines(table.columns(batch), as_json, first=not records)
        reject_log.show(batch.rejects)
        records += len(batch.x) + len(batch.rejects)
        rejected += len(batch.rejects)
    if rejected == records or table.without_values:
        fate = "every record was rejected" if records else "the input has no records"
        if rejected < records:
            fate = f"no record has a value for {', '.join(table.without_values)}"
        raise StreamregError(f"nothing was fitted: {fate}. Check the input.")
    if rejected:
        log.warning("%s of %s records were left out", f"{rejected:,}", f"{records:,}")


def _items(texts: Sequence[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",")]


def _fields(settings: Settings, by: Sequence[str]) -> Fields:
    if reads_topics(settings):
        raise UsageError("rolling reads files; for a topic, use run with --window and --snapshots")
    check(settings)
    if len(settings.target) > 1:
        raise UsageError("rolling takes one --target; run it once for each")
    fields = wanted_fields(settings, {})
    keys = tuple(dict.fromkeys([*fields.tags, *(fields.old_name(name) or "" for name in by)]))
    for name in set(keys) & {*fields.targets, *(fields.features or ())}:
        raise UsageError(f"{name!r} is a key, so it cannot also be the target or a feature")
    return replace(fields, tags=keys, optional_features=True, optional_weight=True)


class _Table:
    """The output columns of each batch. Its series carry on from one batch to the next."""

    def __init__(
        self, settings: Settings, fields: Fields, min_rows: int | None, stats: Sequence[str]
    ) -> None:
        self._options = settings.window, settings.half_life, min_rows, stats
        self._fields = fields
        self._start(fields.features or ())

    def _start(self, features: Sequence[str]) -> None:
        with as_usage_error():
            self._fits = RollingFits(features, *self._options)
        for name in set(self._fields.tags) & set(self._fits.names):
            raise UsageError(f"the output has a column {name!r} of its own; rename that key")
        self._features = tuple(features)
        self._series = defaultdict(self._fits.new_series)  # type: ignore[var-annotated]
        self.without_values = [*features, *self._fields.targets]

    def columns(self, batch: Batch) -> encoding.Columns:
        for name, text in batch.x.text.items():
            raise UsageError(
                f"the feature {name} holds text, such as {next(iter(text.labels), '')[:40]!r}; "
                f"expected numbers. For a fit of each of its values, give it as --by"
            )
        if batch.x.names != self._features:
            self._start(list(map(str, batch.x.names)))
        own = encoding.with_gaps(batch, {**batch.tags, **self._fit(batch)})
        origins = encoding.record_origins(batch)
        prefix = "source_" if origins.keys() & own.keys() else ""
        return {prefix + name: column for name, column in origins.items()} | own

    def _fit(self, batch: Batch) -> encoding.Columns:
        values, tags = [*batch.x.values.T, batch.y[:, 0]], batch.tags.values()
        named = dict(zip([*self._features, *self._fields.targets], values, strict=True))
        self.without_values = [name for name in self.without_values if np.isnan(named[name]).all()]
        order, ends = group_rows(combined([renumbered(tag.codes) for tag in tags], len(batch.x)))
        ends = np.unique(ends[ends > 0])
        keys = [tag.take(order[ends - 1]).tolist() for tag in tags] or [[""]]
        series = [self._series[key] for key in zip(*keys, strict=True)]
        try:
            return self._fits.fit(values, batch.w, batch.t, order, ends, series)
        except OutOfOrder as error:
            place = FILES.place(batch.reject_of(error.row, "", ""))
            within = "of its key" if tags else "(if the file holds several series, give --by)"
            raise UsageError(
                f"{place}: {self._fields.time} is earlier than in the row before {within}, so its "
                f"fit would rest on later rows. Sort the rows from the oldest to the newest"
            ) from None
        except ValueError as error:
            raise StreamregError(str(error)) from None
